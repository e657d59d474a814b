file(GLOB views CONFIGURE_DEPENDS views/*.sql)
add_library(vt_schema STATIC)
vt_embed(vt_schema vt_schema_tables "${CMAKE_CURRENT_SOURCE_DIR}/tables.sql")
vt_embed(vt_schema vt_schema_views ${views})
