foreach(way IN ITEMS install package)
  add_test(NAME Installed.By_${way} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check-installed" ${way}
    "${PROJECT_BINARY_DIR}")
  set_tests_properties(Installed.By_${way} PROPERTIES LABELS integration RESOURCE_LOCK install)
endforeach()
