everflame_test(cluster_test integration integration_support fmt::fmt)
target_compile_definitions(cluster_test PRIVATE EVERFLAME_SOURCES="${PROJECT_SOURCE_DIR}"
  EVERFLAME_STAND_IN="${PROJECT_SOURCE_DIR}/tests/stores/stand_in.py")
