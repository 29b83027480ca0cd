everflame_test(collector_test unit everflame::collector)
target_compile_definitions(collector_test PRIVATE EVERFLAME_WITH_DWARF="$<TARGET_FILE:workload_mixed>")
add_dependencies(collector_test workload_mixed)
