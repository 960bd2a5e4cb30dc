add_custom_target(test_plugins)

# sl_test_plugin(<directory> <name> <definitions>...) builds <name>.c into
# test-plugins/<directory>/<name>.so.
function(sl_test_plugin directory name)
  string(MAKE_C_IDENTIFIER test_${name}_${directory} target)
  add_library(${target} MODULE ${name}.c)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/core/include)
  target_compile_definitions(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-plugins/${directory})
  add_dependencies(test_plugins ${target})
endfunction()

sl_test_plugin("" faulty)
sl_test_plugin("" journal)
sl_test_plugin("" typed)
sl_test_plugin(short-table minimal SHORT_TABLE)
sl_test_plugin(next-major minimal ABI_MAJOR=2)
sl_test_plugin(no-entry minimal sl_sink_entry=another_name)
sl_test_plugin(preload full_disk)
sl_test_plugin(preload crash_points)
sl_test_plugin(preload jumping_clock)
sl_test_plugin(preload c11_threads)

sl_test_plugin("" broken)
sl_test_plugin(bad-default broken BAD_DEFAULT)
sl_test_plugin(overlapping broken OVERLAPPING)
sl_test_plugin(outside broken OUTSIDE)
sl_test_plugin(keeps-deleted journal RESTORES_DELETES=false)
sl_test_plugin(no-flush minimal FLUSH=NULL)
sl_test_plugin(no-symbol minimal CALLS=absent_function)

# Its library is built, but is not where the loader looks.
add_library(absent SHARED absent.c)
set_target_properties(absent PROPERTIES C_VISIBILITY_PRESET default)
sl_test_plugin(no-library minimal CALLS=absent_function)
target_link_libraries(test_minimal_no_library PRIVATE absent)
set_target_properties(test_minimal_no_library PROPERTIES SKIP_BUILD_RPATH ON)
