# One library for each layer, from the lowest up. docs/internals/architecture.md says what each holds.

sl_library(sl_base base Threads::Threads m PkgConfig::JANSSON PkgConfig::NETTLE PkgConfig::PCRE2)
target_include_directories(sl_base PUBLIC . include)
sl_library(sl_model model sl_base sl_proto)

sl_library(sl_compression compression sl_base PkgConfig::CODECS)
sl_library(sl_avro avro sl_compression)
sl_library(sl_parquet parquet sl_avro sl_compression)

sl_library(sl_grpc rpc/grpc sl_base sl_proto PkgConfig::GRPC ${CMAKE_DL_LIBS})
sl_library(sl_http rpc/http sl_base PkgConfig::CURL)
sl_library(sl_auth rpc/auth sl_http PkgConfig::CRYPTO)
sl_library(sl_gcs rpc/gcs sl_http PkgConfig::ISAL)
sl_library(sl_kafka rpc/kafka sl_base PkgConfig::RDKAFKA)

sl_library(sl_checkpoint checkpoint sl_model sl_proto)
sl_library(sl_state state sl_model sl_gcs PkgConfig::SQLITE)
sl_library(sl_encode encode sl_model sl_parquet PkgConfig::AVRO)
sl_library(sl_config config sl_encode PkgConfig::LIBCONFIG ${CMAKE_DL_LIBS})
sl_library(sl_engine engine sl_checkpoint sl_state sl_config)
sl_library(sl_conformance conformance sl_engine)
sl_library(sl_cluster cluster sl_engine sl_kafka)
sl_library(sl_admin admin sl_cluster PkgConfig::MICROHTTPD)
sl_library(sl_cli cli sl_admin sl_conformance sl_spanner sl_http)

add_executable(spanline cli/main.c)
target_link_libraries(spanline PRIVATE sl_cli)

# Compiles files in: the target can include each as <its name>.inc, a list of bytes.
function(sl_embed target)
  foreach(path ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    get_filename_component(name ${path} NAME)
    file(READ ${path} bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
    file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "${bytes}\n")
  endforeach()
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()

sl_embed(sl_encode ../schemas/mod.avsc ../schemas/record.avsc)
sl_embed(sl_admin admin/ui/index.html admin/ui/app.js admin/ui/app.css)

install(TARGETS spanline)
install(DIRECTORY include/spanline TYPE INCLUDE)
