# The simulator links nothing of the product's, so that the two cannot agree on a mistake.
pkg_check_modules(SIMULATOR_LIBRARIES REQUIRED IMPORTED_TARGET libnghttp2>=1.52 openssl>=3.0
                  sqlite3>=3.40 jansson>=2.14)

add_executable(spanline-sim
  main.c
  options.c
  base/buffer.c
  base/json_value.c
  base/protobuf.c
  base/timestamp.c
  history/awkward.c
  history/bank.c
  history/bank_tables.c
  history/change.c
  history/epochs.c
  history/history.c
  history/index.c
  history/key.c
  history/ledger.c
  history/partitions.c
  history/row.c
  history/schema.c
  history/store.c
  history/tickets.c
  history/truth.c
  history/uniform.c
  history/values.c
  history/watch.c
  net/call.c
  net/delay.c
  net/loop.c
  net/postpone.c
  net/server.c
  net/status.c
  net/transport.c
  spanner/catalog.c
  spanner/cells.c
  spanner/key_set.c
  spanner/lexer.c
  spanner/read.c
  spanner/refusals.c
  spanner/reply.c
  spanner/request.c
  spanner/results.c
  spanner/scalars.c
  spanner/service.c
  spanner/sessions.c
  spanner/sql.c
  spanner/structs.c
  spanner/tables.c
  spanner/transaction.c
  spanner/translate.c
  stream/arguments.c
  stream/faults.c
  stream/feed.c
  stream/malformed.c
  stream/query.c
  stream/rows.c
  stream/rows_data.c
  stream/rows_json.c
  stream/rows_proto.c
  stream/script.c)
target_include_directories(spanline-sim BEFORE PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(spanline-sim PRIVATE PkgConfig::SIMULATOR_LIBRARIES)
install(TARGETS spanline-sim)
