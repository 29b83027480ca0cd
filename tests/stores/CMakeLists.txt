everflame_test(stores_test integration integration_support everflame::exporters)
target_compile_definitions(stores_test PRIVATE
  EVERFLAME_STAND_IN="${CMAKE_CURRENT_SOURCE_DIR}/stand_in.py")
