# `cpack` makes a tarball of the installed tree, and a .deb that adds the service to it.
install(FILES spanline.service DESTINATION lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)
install(FILES spanline.conf DESTINATION /etc/spanline COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build|[.]git|[.]cache)")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_FILE_NAME spanline-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The spanline authors" CACHE STRING "The .deb's maintainer")
# A .deb needs the libraries of the release that built it, so its version names that release.
cmake_host_system_information(RESULT distribution QUERY DISTRIB_ID DISTRIB_VERSION_ID)
string(REGEX REPLACE "[^a-z0-9.]" "" distribution "${distribution}")
set(CPACK_DEBIAN_PACKAGE_RELEASE 1+${distribution})
set(CPACK_STRIP_FILES ON)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/debian/options.cmake)
include(CPack)
