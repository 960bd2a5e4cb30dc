# Each links the libraries anew, which is slow with link-time optimisation. Build unit_tests for them.
add_subdirectory(unit EXCLUDE_FROM_ALL)
add_subdirectory(fuzz EXCLUDE_FROM_ALL)
add_subdirectory(bench)
add_subdirectory(parquet)
add_subdirectory(plugins)
