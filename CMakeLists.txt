cmake_minimum_required(VERSION 3.25)
project(spanline VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Cloud Spanner change streams to files, Kafka, Pub/Sub and BigQuery")

option(SPANLINE_TESTS "Build the unit tests, the test plugins and the benchmark's client" OFF)
option(SPANLINE_WERROR "Treat compiler warnings as errors" OFF)
option(SPANLINE_FUZZ "Link the fuzz targets with libFuzzer" OFF)
set(SPANLINE_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
# Each minimum is Debian 12's version, the oldest that is tested.
pkg_check_modules(AVRO REQUIRED IMPORTED_TARGET avro-c>=1.11)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET libdeflate>=1.14 libzstd>=1.5 snappy>=1.1.9)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto>=3.0)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.88)
pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc>=29) # The core of gRPC 1.51.
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal>=2.30)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.14)
pkg_check_modules(LIBCONFIG REQUIRED IMPORTED_TARGET libconfig>=1.5)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.75)
pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET nettle>=3.8)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.42)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c>=1.4)
pkg_check_modules(RDKAFKA REQUIRED IMPORTED_TARGET rdkafka>=2.0.2)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3>=3.40)
pkg_check_modules(XXHASH REQUIRED libxxhash>=0.8.1) # Only its header is used.

# The build tree has the shape of an installed one, so plugins are found the same way in both.
set(SPANLINE_PLUGIN_DIR lib/spanline)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_definitions(_GNU_SOURCE SL_VERSION="${PROJECT_VERSION}"
                        SL_PLUGIN_DIR="${SPANLINE_PLUGIN_DIR}")
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes
                    -Wmissing-prototypes -Wvla)
add_link_options(LINKER:--as-needed LINKER:-z,relro LINKER:-z,now)
# From 0.8.2 on, xxHash demands inlining that GCC cannot do at -Og.
if(CMAKE_C_FLAGS MATCHES "-Og")
  add_compile_definitions(XXH_NO_INLINE_HINTS=1)
endif()
if(SPANLINE_WERROR)
  add_compile_options(-Werror)
endif()
if(SPANLINE_SANITIZE)
  add_compile_options(-fsanitize=${SPANLINE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SPANLINE_SANITIZE})
endif()

# The hot path crosses libraries.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()

# sl_library(<name> <directory> <libraries>...) builds the C files in and below the directory.
function(sl_library name directory)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${directory}/*.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

add_subdirectory(proto)
add_subdirectory(core)
add_subdirectory(sources)
add_subdirectory(sinks)
add_subdirectory(deploy/package)
add_subdirectory(tests/simulator)
if(SPANLINE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
