# With SPANLINE_FUZZ, each target is a libFuzzer program. Otherwise it is a unit test that runs its
# seeds.
add_library(sl_fuzz_support STATIC target.c)
target_link_libraries(sl_fuzz_support PUBLIC sl_base)

add_custom_target(fuzzers)

# sl_fuzz_target(<name> <libraries>...) builds <name>.c, whose seeds are in seeds/<name>.
function(sl_fuzz_target name)
  add_executable(fuzz_${name} ${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE sl_fuzz_support ${ARGN})
  set_target_properties(fuzz_${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  if(SPANLINE_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${name})
  else()
    target_sources(fuzz_${name} PRIVATE run_seeds.c)
    add_dependencies(unit_tests fuzz_${name})
    file(GLOB seeds CONFIGURE_DEPENDS seeds/${name}/*)
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${seeds})
    set_tests_properties(fuzz_${name} PROPERTIES TIMEOUT 300)
  endif()
endfunction()

sl_fuzz_target(avro_file sl_encode)
sl_fuzz_target(config sl_engine)
sl_fuzz_target(json sl_auth)
sl_fuzz_target(parquet sl_parquet)
# Otherwise damage would seldom get past a page's checksum.
target_link_options(fuzz_parquet PRIVATE LINKER:--wrap=libdeflate_crc32)
sl_fuzz_target(records sl_spanner sl_encode)
sl_fuzz_target(request sl_cli)
sl_fuzz_target(result_set sl_spanner)
sl_fuzz_target(scalars PkgConfig::NETTLE)
sl_fuzz_target(state sl_cluster)
