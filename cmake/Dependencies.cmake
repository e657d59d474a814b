# SQLite and zlib are linked statically, so that the binaries run wherever they are copied.
find_package(Threads REQUIRED)

find_path(VT_SQLITE_INCLUDE sqlite3.h REQUIRED)
find_library(VT_SQLITE_LIBRARY libsqlite3.a REQUIRED)
add_library(vt_sqlite INTERFACE)
target_include_directories(vt_sqlite SYSTEM INTERFACE "${VT_SQLITE_INCLUDE}")
target_link_libraries(vt_sqlite INTERFACE "${VT_SQLITE_LIBRARY}" Threads::Threads ${CMAKE_DL_LIBS} m)

find_library(VT_ZLIB_LIBRARY libz.a REQUIRED)
add_library(vt_zlib INTERFACE)
target_link_libraries(vt_zlib INTERFACE "${VT_ZLIB_LIBRARY}")
