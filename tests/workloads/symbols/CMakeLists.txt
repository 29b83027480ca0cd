# The tests compile these themselves, since the compiler and its options are their subject.
foreach(source inlining.cc coroutines.cc exporting.c)
  configure_file(${source} "${PROJECT_BINARY_DIR}/tests/workloads/${source}" COPYONLY)
endforeach()
native_workload(two_lines two_lines.c)
target_compile_options(workload_two_lines PRIVATE -g)
