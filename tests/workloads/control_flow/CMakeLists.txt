native_workload(jumps jumps.c)
target_link_libraries(workload_jumps PRIVATE ${CMAKE_DL_LIBS})
# Neither it nor its copy of libc has symbols.
native_workload(jumps_stripped jumps.c)
target_compile_definitions(workload_jumps_stripped PRIVATE IS_STATIC)
target_link_options(workload_jumps_stripped PRIVATE -static -s)
native_workload(exceptions exceptions.cc)
