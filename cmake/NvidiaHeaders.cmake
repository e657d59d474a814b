# Defines the interface target vt_nvidia_headers. No NVIDIA library is ever linked.
#
# Each header comes from the first of: the folders in $VT_NVIDIA_INCLUDE, a CUDA 13 toolkit, or
# NVIDIA's wheel, which pip downloads. The binaries serve CUDA 12 too, but need the newer
# declarations to do so.

set(wheel_root "${PROJECT_BINARY_DIR}/nvidia-headers")

function(vt_download_headers requirement)
    message(STATUS "Downloading ${requirement} for its headers")
    find_program(Python_EXECUTABLE NAMES python3 python REQUIRED)
    set(downloads "${wheel_root}/downloads")
    execute_process(
        COMMAND "${Python_EXECUTABLE}" -m pip download --quiet --no-deps --only-binary :all:
                --dest "${downloads}" "${requirement}"
        RESULT_VARIABLE failed)
    if(failed)
        message(FATAL_ERROR "pip could not download ${requirement}. Install pip (python3-pip), or "
                            "set VT_NVIDIA_INCLUDE to folders that hold this package's headers.")
    endif()
    file(GLOB wheel "${downloads}/*.whl")
    file(ARCHIVE_EXTRACT INPUT "${wheel}" DESTINATION "${wheel_root}" PATTERNS "nvidia/*/include/*")
    file(REMOVE_RECURSE "${downloads}")
endfunction()

string(REPLACE ":" ";" folders "$ENV{VT_NVIDIA_INCLUDE}")
set(VT_TOOLKITS $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda
    CACHE STRING "CUDA toolkits to take headers from; empty to use only NVIDIA's wheels")
foreach(toolkit IN LISTS VT_TOOLKITS)
    if(EXISTS "${toolkit}/include/cuda.h")
        file(STRINGS "${toolkit}/include/cuda.h" is_cuda_13 REGEX "#define CUDA_VERSION 13")
        if(is_cuda_13)
            list(APPEND folders "${toolkit}/include" "${toolkit}/extras/CUPTI/include")
            break()
        endif()
    endif()
endforeach()
list(APPEND folders "${wheel_root}/nvidia/cu13/include" "${wheel_root}/nvidia/cudnn_jit/include")

add_library(vt_nvidia_headers INTERFACE)
function(vt_require_header header requirement)
    string(MAKE_C_IDENTIFIER "VT_DIR_${header}" folder)
    find_path(${folder} ${header} PATHS ${folders} NO_DEFAULT_PATH)
    if(NOT ${folder})
        vt_download_headers(${requirement})
        find_path(${folder} ${header} PATHS ${folders} NO_DEFAULT_PATH REQUIRED)
    endif()
    target_include_directories(vt_nvidia_headers SYSTEM INTERFACE "${${folder}}")
endfunction()

vt_require_header(cuda.h nvidia-cuda-runtime==13.0.96)
vt_require_header(crt/host_config.h nvidia-cuda-crt==13.0.88)
vt_require_header(cupti.h nvidia-cuda-cupti==13.0.85)
vt_require_header(nvml.h nvidia-nvml-dev==13.0.87)
# This wheel has the same headers as the full cuDNN, at a twentieth of the size.
vt_require_header(cudnn.h nvidia-cudnn-jit-cu13==9.19.0.56)
vt_require_header(nvtx3/nvToolsExt.h nvidia-nvtx==13.0.85)
