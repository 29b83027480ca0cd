# CTest reads this after it has listed a GoogleTest program's `tests`.
foreach(test IN LISTS tests)
  # scripts/test gives only these another attempt.
  if(test MATCHES "\\.STATISTICAL_")
    set_tests_properties("${test}" PROPERTIES LABELS statistical)
  endif()
  # Their workloads run at the highest priority, and would starve another test's.
  if(test MATCHES "(^Reports|/PeriodicWork)\\.")
    set_tests_properties("${test}" PROPERTIES RUN_SERIAL TRUE)
  endif()
  # A holder or a server that another test keeps from the CPU is a stall too.
  if(test MATCHES "^Stalls\\.(On|AreNot)")
    set_tests_properties("${test}" PROPERTIES RUN_SERIAL TRUE)
  endif()
  # A thread reaches its quota only if it gets that much of the CPU.
  if(test MATCHES "^Quotas\\.")
    set_tests_properties("${test}" PROPERTIES RUN_SERIAL TRUE)
  endif()
  # Its waits for the disk are far shorter than those for a CPU that another test keeps busy.
  if(test MATCHES "/WaitStates\\..*/disk")
    set_tests_properties("${test}" PROPERTIES RUN_SERIAL TRUE)
  endif()
endforeach()
