# A project of its own, for an installed spanline:
#     cmake -S . -B build -DCMAKE_PREFIX_PATH=/where/spanline/is && cmake --build build
cmake_minimum_required(VERSION 3.25)
project(sqlite C)

find_package(spanline 0.1 REQUIRED)
find_package(SQLite3 3.35 REQUIRED)

add_library(sqlite MODULE sqlite.c)
target_link_libraries(sqlite PRIVATE spanline::sink SQLite::SQLite3)
# The file must be named after the plugin, and need export nothing but sl_sink_entry.
set_target_properties(sqlite PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden)

# With spanline's own prefix, this is beside the bundled plugins.
install(TARGETS sqlite LIBRARY DESTINATION lib/spanline)
