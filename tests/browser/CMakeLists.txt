# The other scripts here run under `npm test`. This one starts agents, and so needs CTest's root.
add_test(NAME ConnectClient.QueriesAgents
  COMMAND node --test "${CMAKE_CURRENT_SOURCE_DIR}/connect/querier.test.js")
set_tests_properties(ConnectClient.QueriesAgents PROPERTIES LABELS integration TIMEOUT 300
  ENVIRONMENT "EVERFLAME_BUILD=${PROJECT_BINARY_DIR}")

add_executable(workload_stories ui/stories.c)
target_compile_options(workload_stories PRIVATE -O2 -fno-optimize-sibling-calls -D_GNU_SOURCE
  "-I${PROJECT_SOURCE_DIR}")
set_target_properties(workload_stories PROPERTIES OUTPUT_NAME stories
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/workloads")
