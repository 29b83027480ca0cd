find_package(nlohmann_json REQUIRED)

everflame_test(seams_test unit replay_support everflame::agent nlohmann_json::nlohmann_json)
target_compile_definitions(seams_test PRIVATE EVERFLAME_CASES="${PROJECT_SOURCE_DIR}/tests/replay/cases")
