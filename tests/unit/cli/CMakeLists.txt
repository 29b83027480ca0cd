everflame_test(config_test unit everflame::cli)
target_compile_definitions(config_test PRIVATE EVERFLAME_SOURCES="${PROJECT_SOURCE_DIR}")
