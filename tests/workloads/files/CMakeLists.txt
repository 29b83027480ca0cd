foreach(name containers tenant moves_code jailed)
  native_workload(${name} ${name}.c)
endforeach()

add_library(workload_layer MODULE layer.c)
target_compile_options(workload_layer PRIVATE ${flags})
set_target_properties(workload_layer PROPERTIES OUTPUT_NAME layer
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/workloads")
add_dependencies(workloads workload_layer)
configure_file(make-image "${PROJECT_BINARY_DIR}/tests/workloads/make-image" COPYONLY)
