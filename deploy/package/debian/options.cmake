# cpack reads this once for each generator.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

list(GET CPACK_INSTALL_CMAKE_PROJECTS 0 build_directory)
list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${build_directory} spanline service /)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/layout.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "spanline moves every change in a Cloud Spanner database to Kafka, Pub/Sub,
BigQuery or files, in order per row. This package has the worker, its systemd
service, a Spanner simulator, and the header for sink plugins.")

# Libraries are found from the programs and plugins. The rest is for TLS and the scripts here.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, passwd")

set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
