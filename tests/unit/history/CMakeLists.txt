everflame_test(history_test unit everflame::history)
target_compile_definitions(history_test PRIVATE
  EVERFLAME_HISTORY_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
