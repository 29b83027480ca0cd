# The other scripts here run under `npm test`. This one starts agents, and so needs CTest's root.
add_test(NAME ConnectClient.QueriesAgents
  COMMAND node --test "${CMAKE_CURRENT_SOURCE_DIR}/connect/querier.test.js")
set_tests_properties(ConnectClient.QueriesAgents PROPERTIES LABELS integration TIMEOUT 300
  ENVIRONMENT "EVERFLAME_BUILD=${PROJECT_BINARY_DIR}")
