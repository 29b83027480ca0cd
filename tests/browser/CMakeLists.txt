# The scripts of this folder itself run under `npm test`. These start agents, and so need CTest's root.
add_test(NAME ConnectClient.QueriesAgents
  COMMAND node --test "${CMAKE_CURRENT_SOURCE_DIR}/connect/querier.test.js")
add_test(NAME WebUi.TellsTheThreeStories
  COMMAND node --test "${CMAKE_CURRENT_SOURCE_DIR}/ui/web_ui.test.js")
add_test(NAME WebUi.ShowsAnOutage
  COMMAND node --test "${CMAKE_CURRENT_SOURCE_DIR}/ui/outage.test.js")
set_tests_properties(ConnectClient.QueriesAgents WebUi.TellsTheThreeStories WebUi.ShowsAnOutage PROPERTIES
  LABELS integration TIMEOUT 300 ENVIRONMENT "EVERFLAME_BUILD=${PROJECT_BINARY_DIR}")

add_executable(workload_stories ui/stories.c)
target_compile_options(workload_stories PRIVATE -O2 -fno-optimize-sibling-calls -D_GNU_SOURCE
  "-I${PROJECT_SOURCE_DIR}")
set_target_properties(workload_stories PROPERTIES OUTPUT_NAME stories
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/workloads")

add_test(NAME WebUi.TellsAnotherUserHowToGetIn
  COMMAND node --test "${CMAKE_CURRENT_SOURCE_DIR}/ui/other_user.test.js")
add_test(NAME WebUi.CapturesOverPeers
  COMMAND node --test "${CMAKE_CURRENT_SOURCE_DIR}/ui/captures.test.js")
add_test(NAME WebUi.LeadsToCulprits
  COMMAND node --test "${CMAKE_CURRENT_SOURCE_DIR}/ui/culprits.test.js")
set_tests_properties(WebUi.TellsAnotherUserHowToGetIn WebUi.CapturesOverPeers WebUi.LeadsToCulprits PROPERTIES
  LABELS integration TIMEOUT 300 ENVIRONMENT "EVERFLAME_BUILD=${PROJECT_BINARY_DIR}")
