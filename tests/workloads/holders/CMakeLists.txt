native_workload(culprits culprits.c)

add_custom_command(OUTPUT "${PROJECT_BINARY_DIR}/tests/workloads/java/Holders.class" VERBATIM
  DEPENDS Holders.java java_workloads
  COMMAND "${javac}" --release 8 -cp ../java -d ../java "${CMAKE_CURRENT_SOURCE_DIR}/Holders.java")
add_custom_target(holder_workloads DEPENDS "${PROJECT_BINARY_DIR}/tests/workloads/java/Holders.class")
add_dependencies(workloads holder_workloads)
