# SQLite and zlib are linked statically, so that the binaries run wherever they are copied.
find_package(Threads REQUIRED)

function(vt_static_library target header archive package)
    string(TOUPPER "${target}" prefix)
    find_path(${prefix}_INCLUDE ${header})
    find_library(${prefix}_LIBRARY ${archive})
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
