native_workload(long_tasks long_tasks.c)
native_workload(light_work light_work.c)

set(sources Crowd.java LongTasks.java Renaming.java ../java/Workload.java)
list(TRANSFORM sources PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
add_custom_command(OUTPUT LongTasks.class DEPENDS ${sources} VERBATIM
  COMMAND "${javac}" --release 8 -d . ${sources})
add_custom_target(real_server_workloads DEPENDS LongTasks.class)
add_dependencies(workloads real_server_workloads)
