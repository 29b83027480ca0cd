native_workload(locks locks.c)

set(folder "${PROJECT_BINARY_DIR}/tests/workloads")
add_library(workload_jni_mutex MODULE jni_mutex.c)
target_compile_options(workload_jni_mutex PRIVATE ${flags})
set_target_properties(workload_jni_mutex PROPERTIES OUTPUT_NAME jni_mutex
  LIBRARY_OUTPUT_DIRECTORY "${folder}")

add_custom_command(OUTPUT "${folder}/locks_musl" DEPENDS locks.c ../workload.h
  COMMAND musl-gcc "${flags}" -static -o "${folder}/locks_musl" "${CMAKE_CURRENT_SOURCE_DIR}/locks.c"
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(lock_workloads DEPENDS "${folder}/locks_musl" workload_jni_mutex)
add_dependencies(workloads lock_workloads)
