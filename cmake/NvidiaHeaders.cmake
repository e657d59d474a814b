# Defines the interface target vt_nvidia_headers. No NVIDIA library is ever linked.
add_library(vt_nvidia_headers INTERFACE)
foreach(header cuda.h cupti.h nvml.h cudnn.h nvtx3/nvToolsExt.h)
    string(MAKE_C_IDENTIFIER "VT_DIR_${header}" dir)
    find_path(${dir} ${header} PATHS /usr/local/cuda/include ENV VT_NVIDIA_INCLUDE REQUIRED)
    target_include_directories(vt_nvidia_headers SYSTEM INTERFACE "${${dir}}")
endforeach()
