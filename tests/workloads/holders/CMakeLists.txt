native_workload(culprits culprits.c)
native_workload(culprits_with_tail_calls culprits.c)
target_compile_options(workload_culprits_with_tail_calls PRIVATE -foptimize-sibling-calls)

add_custom_command(OUTPUT "${PROJECT_BINARY_DIR}/tests/workloads/java/Holders.class" VERBATIM
  DEPENDS Holders.java java_workloads
  COMMAND "${javac}" --release 8 -cp ../java -d ../java "${CMAKE_CURRENT_SOURCE_DIR}/Holders.java")
add_custom_target(holder_workloads DEPENDS "${PROJECT_BINARY_DIR}/tests/workloads/java/Holders.class")
add_dependencies(workloads holder_workloads)
