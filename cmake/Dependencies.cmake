# SQLite and zlib are linked statically, so that the binaries run wherever they are copied.
find_package(Threads REQUIRED)

set(package_root "${PROJECT_BINARY_DIR}/system-packages")

# Someone without root cannot install a Debian package, but can download and unpack it.
function(vt_unpack_package package)
    message(STATUS "${package} is not installed; trying to download it")
    file(MAKE_DIRECTORY "${package_root}")
    execute_process(COMMAND apt-get download --quiet=2 ${package} WORKING_DIRECTORY "${package_root}")
    file(GLOB archives "${package_root}/${package}_*.deb")
    foreach(archive IN LISTS archives)
        execute_process(COMMAND dpkg-deb --extract "${archive}" "${package_root}")
    endforeach()
endfunction()

function(vt_static_library target header archive package)
    string(TOUPPER "${target}" prefix)
    set(roots "${package_root}/usr" $ENV{CONDA_PREFIX})
    set(folders lib lib/${CMAKE_LIBRARY_ARCHITECTURE})
    find_library(${prefix}_LIBRARY ${archive} PATHS ${roots} PATH_SUFFIXES ${folders})
    if(NOT ${prefix}_LIBRARY)
        vt_unpack_package(${package})
        find_library(${prefix}_LIBRARY ${archive} PATHS ${roots} PATH_SUFFIXES ${folders})
    endif()
    find_path(${prefix}_INCLUDE ${header} PATHS ${roots} PATH_SUFFIXES include)
    if(NOT ${prefix}_INCLUDE OR NOT ${prefix}_LIBRARY)
        message(FATAL_ERROR "${header} or ${archive} is missing. Install ${package} (on Debian and "
                            "Ubuntu, scripts/setup.sh does), or use a wheel or tarball built elsewhere.")
    endif()
    add_library(${target} INTERFACE)
    target_include_directories(${target} SYSTEM INTERFACE "${${prefix}_INCLUDE}")
    target_link_libraries(${target} INTERFACE "${${prefix}_LIBRARY}" ${ARGN})
endfunction()

vt_static_library(vt_sqlite sqlite3.h libsqlite3.a libsqlite3-dev Threads::Threads ${CMAKE_DL_LIBS} m)
vt_static_library(vt_zlib zlib.h libz.a zlib1g-dev)
