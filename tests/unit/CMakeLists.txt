pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka>=1.1.5)

add_library(sl_test_support STATIC support.c)
target_link_libraries(sl_test_support PUBLIC sl_base PkgConfig::CMOCKA)

add_custom_target(unit_tests)

# sl_unit_test(<name> <libraries>...) builds <name>.c and registers it with CTest.
function(sl_unit_test name)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE sl_test_support ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                        INTERPROCEDURAL_OPTIMIZATION OFF)
  add_dependencies(unit_tests ${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

# The file sink is loaded as the worker loads it.
add_library(sl_fake_host STATIC fake_host.c)
target_compile_definitions(sl_fake_host PRIVATE FILE_SINK_PATH="$<TARGET_FILE:sink_file>")
target_link_libraries(sl_fake_host PUBLIC sl_test_support sl_parquet PkgConfig::AVRO ${CMAKE_DL_LIBS})
# Some tests stand in for functions of the C library, and the plugin must find theirs first.
target_link_options(sl_fake_host INTERFACE LINKER:--export-dynamic)
add_dependencies(sl_fake_host sink_file)

sl_unit_test(test_file_sink sl_fake_host)
sl_unit_test(test_file_sink_recovery sl_fake_host)
sl_unit_test(test_file_sink_disk sl_fake_host)
sl_unit_test(test_file_sink_parquet sl_fake_host)
sl_unit_test(test_file_sink_periods sl_fake_host)
sl_unit_test(test_file_sink_schemas sl_fake_host)
target_sources(test_file_sink_schemas PRIVATE ${PROJECT_SOURCE_DIR}/sinks/file/rules/schema_spans.c)
target_include_directories(test_file_sink_schemas PRIVATE ${PROJECT_SOURCE_DIR}/sinks)
sl_unit_test(test_avro_reader sl_fake_host sl_encode)

sl_unit_test(test_histories sl_engine sl_spanner)
target_sources(test_histories PRIVATE stream_model.c database_model.c sink_model.c order_model.c)
sl_unit_test(test_checkpoint sl_engine)
sl_unit_test(test_copies sl_engine)
sl_unit_test(test_key_order sl_checkpoint)
sl_unit_test(test_resume sl_engine)
sl_unit_test(test_known_tables sl_engine)
sl_unit_test(test_partition_state sl_spanner)

add_library(sl_test_messages STATIC messages.c)
target_link_libraries(sl_test_messages PUBLIC sl_test_support sl_proto PkgConfig::JANSSON)

sl_unit_test(test_result_set sl_test_messages sl_spanner)
target_compile_definitions(test_result_set PRIVATE
                           CHUNKING_CASES="${PROJECT_SOURCE_DIR}/../shared/testdata/spanner/chunking")

sl_unit_test(test_decoders sl_test_messages sl_spanner sl_engine)
target_sources(test_decoders PRIVATE records.c)
# It counts allocations.
target_link_options(test_decoders PRIVATE
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=strdup)

sl_unit_test(test_proto_decoder sl_test_messages sl_spanner sl_engine)
target_sources(test_proto_decoder PRIVATE records.c)
sl_unit_test(test_base64 PkgConfig::NETTLE)

sl_unit_test(test_auth sl_auth)
sl_unit_test(test_catalog sl_test_messages sl_spanner)
sl_unit_test(test_change sl_model)
sl_unit_test(test_config_text sl_engine)
sl_unit_test(test_debezium sl_engine)
sl_unit_test(test_encode sl_encode)
sl_unit_test(test_failure sl_spanner)
sl_unit_test(test_safe_start sl_cli)
sl_unit_test(test_json PkgConfig::JANSSON)
sl_unit_test(test_map)
sl_unit_test(test_mutation sl_encode)
sl_unit_test(test_options)
sl_unit_test(test_outbox sl_encode)
sl_unit_test(test_pacing sl_spanner)
sl_unit_test(test_query sl_engine sl_spanner)
sl_unit_test(test_parquet sl_parquet)
sl_unit_test(test_queue sl_engine)
sl_unit_test(test_regex)
sl_unit_test(test_replay_plan sl_cli)
sl_unit_test(test_store sl_state)
sl_unit_test(test_cluster sl_admin)
sl_unit_test(test_dead_letters sl_state)
sl_unit_test(test_time)
sl_unit_test(test_verify sl_cli)

sl_library(sl_pubsub_sink ${PROJECT_SOURCE_DIR}/sinks/pubsub sl_grpc)
target_include_directories(sl_pubsub_sink INTERFACE ${PROJECT_SOURCE_DIR}/sinks)
sl_unit_test(test_pubsub_message sl_pubsub_sink)
sl_unit_test(test_pubsub_send_queue sl_pubsub_sink)

sl_library(sl_kafka_sink ${PROJECT_SOURCE_DIR}/sinks/kafka sl_http sl_kafka)
target_include_directories(sl_kafka_sink INTERFACE ${PROJECT_SOURCE_DIR}/sinks)
sl_unit_test(test_kafka_rules sl_kafka_sink)
sl_unit_test(test_kafka_schemas sl_kafka_sink)

sl_library(sl_bigquery_rules ${PROJECT_SOURCE_DIR}/sinks/bigquery/rules sl_grpc)
target_include_directories(sl_bigquery_rules INTERFACE ${PROJECT_SOURCE_DIR}/sinks)
sl_unit_test(test_bigquery_rules sl_bigquery_rules sl_model)
