pkg_check_modules(TEST_RE2 REQUIRED IMPORTED_TARGET re2)
set(workloads "${PROJECT_BINARY_DIR}/tests/workloads")

add_library(integration_support STATIC support/recording.cc support/samples.cc support/shell.cc
  support/tools.cc)
target_link_libraries(integration_support
  PUBLIC everflame_options GTest::gmock PRIVATE everflame::profile PkgConfig::TEST_RE2)
target_compile_options(integration_support PRIVATE -O0)
target_compile_definitions(integration_support PRIVATE
  EVERFLAME_TEST_PATH="${PROJECT_BINARY_DIR}:${workloads}:${EVERFLAME_TOOLS}/bin"
  EVERFLAME_TEST_SCRATCH="${PROJECT_BINARY_DIR}/scratch" EVERFLAME_TOOLS="${EVERFLAME_TOOLS}"
  EVERFLAME_TEST_SUPPORT="${CMAKE_CURRENT_SOURCE_DIR}/support")
add_dependencies(integration_support workloads)

everflame_test(integration_test integration integration_support)
target_compile_definitions(integration_test PRIVATE EVERFLAME_WORKLOADS="${workloads}")

find_package(yaml-cpp REQUIRED)
target_link_libraries(integration_test PRIVATE yaml-cpp PkgConfig::TEST_RE2)
target_compile_definitions(integration_test PRIVATE
  EVERFLAME_OPENAPI="${PROJECT_SOURCE_DIR}/docs/openapi.yaml"
  EVERFLAME_RUN_SCRIPT="${PROJECT_SOURCE_DIR}/scripts/run")
