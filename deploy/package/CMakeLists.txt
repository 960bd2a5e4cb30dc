# What a plugin author builds against: `pkg-config spanline`, or find_package(spanline) and the
# target spanline::sink. Both find the header relative to themselves, so the tree can be moved.
include(CMakePackageConfigHelpers)

configure_file(spanline.pc.in spanline.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/spanline.pc DESTINATION lib/pkgconfig)

add_library(sink INTERFACE)
target_include_directories(sink INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
install(TARGETS sink EXPORT spanline-config)
install(EXPORT spanline-config NAMESPACE spanline:: DESTINATION lib/cmake/spanline)
write_basic_package_version_file(spanline-config-version.cmake COMPATIBILITY AnyNewerVersion
                                 ARCH_INDEPENDENT)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/spanline-config-version.cmake
        DESTINATION lib/cmake/spanline)

# The program writes its own manual page, and answers the shells' questions itself.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_custom_command(OUTPUT spanline.1 COMMAND spanline manual > spanline.1 DEPENDS spanline)
  add_custom_target(manual ALL DEPENDS spanline.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/spanline.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
install(FILES ../completion/spanline.bash RENAME spanline
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ../completion/spanline.zsh RENAME _spanline
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES ../completion/spanline.fish
        DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/schemas DESTINATION ${CMAKE_INSTALL_DATADIR}/spanline)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/sinks/example ${PROJECT_SOURCE_DIR}/sinks/example-sqlite
        DESTINATION ${CMAKE_INSTALL_DATADIR}/spanline)
install(FILES ../monitoring/alerts.yml ../monitoring/dashboard.json
        DESTINATION ${CMAKE_INSTALL_DATADIR}/spanline/monitoring)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)

include(packages.cmake)
