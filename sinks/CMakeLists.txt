# sl_sink(<type> <libraries>...) builds the directory <type> into the bundled plugin <type>.so.
function(sl_sink type)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${type}/*.c)
  add_library(sink_${type} MODULE ${sources})
  target_link_libraries(sink_${type} PRIVATE ${ARGN})
  set_target_properties(sink_${type} PROPERTIES PREFIX "" OUTPUT_NAME ${type}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${SPANLINE_PLUGIN_DIR})
  install(TARGETS sink_${type} LIBRARY DESTINATION ${SPANLINE_PLUGIN_DIR})
endfunction()

sl_sink(file sl_gcs sl_parquet PkgConfig::JANSSON)
sl_sink(bigquery sl_grpc sl_http)
sl_sink(pubsub sl_grpc)
sl_sink(kafka sl_http sl_kafka)

# The examples are installed as source. They are built here so that they are checked like the rest.
add_library(sink_example MODULE example/example.c)
target_include_directories(sink_example PRIVATE ${PROJECT_SOURCE_DIR}/core/include)
set_target_properties(sink_example PROPERTIES PREFIX "" OUTPUT_NAME example
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/example)

add_library(sink_sqlite MODULE example-sqlite/sqlite.c)
target_include_directories(sink_sqlite PRIVATE ${PROJECT_SOURCE_DIR}/core/include)
target_link_libraries(sink_sqlite PRIVATE PkgConfig::SQLITE)
set_target_properties(sink_sqlite PROPERTIES PREFIX "" OUTPUT_NAME sqlite
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/example)
