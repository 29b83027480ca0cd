foreach(name chores hog_locked_memory forker fuse_victim)
  native_workload(${name} ${name}.c)
endforeach()

foreach(name other_kernel refuse_programs small_libjvm)
  add_library(workload_${name} MODULE ${name}.c)
  target_compile_options(workload_${name} PRIVATE ${flags})
  set_target_properties(workload_${name} PROPERTIES OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/workloads")
  add_dependencies(workloads workload_${name})
endforeach()
