# sl_sink(<type> <libraries>...) builds the directory <type> into the bundled plugin <type>.so.
function(sl_sink type)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${type}/*.c)
  add_library(sink_${type} MODULE ${sources})
  target_link_libraries(sink_${type} PRIVATE ${ARGN})
  set_target_properties(sink_${type} PROPERTIES PREFIX "" OUTPUT_NAME ${type}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${SPANLINE_PLUGIN_DIR})
  install(TARGETS sink_${type} LIBRARY DESTINATION ${SPANLINE_PLUGIN_DIR})
endfunction()

sl_sink(file sl_gcs PkgConfig::JANSSON PkgConfig::CODECS)
sl_sink(pubsub sl_grpc)
sl_sink(kafka sl_http sl_kafka)

# The example is installed as source. It is built here so that it is checked like the rest.
add_library(sink_example MODULE example/example.c)
target_include_directories(sink_example PRIVATE ${PROJECT_SOURCE_DIR}/core/include)
set_target_properties(sink_example PROPERTIES PREFIX "" OUTPUT_NAME example
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/example)
