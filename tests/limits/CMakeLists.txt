everflame_test(limits_test integration integration_support everflame::collector)
target_compile_definitions(limits_test PRIVATE EVERFLAME_WORKLOADS="${PROJECT_BINARY_DIR}/tests/workloads")
