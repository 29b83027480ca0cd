include(GNUInstallDirs)

# The program describes itself: FILE is what it prints when given the further arguments.
set(described)
function(everflame_describe file)
  add_custom_command(OUTPUT ${file} COMMAND everflame ${ARGN} > ${file} DEPENDS everflame)
  set(described ${described} ${file} PARENT_SCOPE)
endfunction()
everflame_describe(everflame.1 manual)
everflame_describe(everflame.bash completion bash)
everflame_describe(_everflame completion zsh)
add_custom_command(OUTPUT everflame.1.gz COMMAND gzip -9nfk everflame.1 DEPENDS everflame.1)
add_custom_target(package_files ALL DEPENDS ${described} everflame.1.gz)

set(made "${CMAKE_CURRENT_BINARY_DIR}")
set(share "${CMAKE_INSTALL_DATADIR}")
install(TARGETS everflame)
install(FILES "${made}/everflame.1.gz" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES "${made}/everflame.bash" DESTINATION "${share}/bash-completion/completions"
  RENAME everflame)
install(FILES everflame.service DESTINATION lib/systemd/system)
install(FILES "${made}/_everflame" DESTINATION "${share}/zsh/site-functions")
install(FILES agent.yaml "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/LICENSE" TYPE DOC)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/docs" TYPE DOC)

# Only the package writes to /etc, since dpkg keeps what an operator has changed there.
install(FILES agent.yaml DESTINATION /etc/everflame COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES "${made}/_everflame" DESTINATION "${share}/zsh/vendor-completions"
  COMPONENT debian EXCLUDE_FROM_ALL)
set(CPACK_INSTALL_CMAKE_PROJECTS
  "${PROJECT_BINARY_DIR};everflame;ALL;/;${PROJECT_BINARY_DIR};everflame;debian;/")

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Everflame authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "continuous profiler for every JVM and native process")
set(CPACK_PACKAGE_DESCRIPTION
  "Tells where each thread's time went, with complete, named stacks, using eBPF.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libc6-dbg, ca-certificates")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
