set(check "${CMAKE_CURRENT_SOURCE_DIR}/check-includes")
add_test(NAME Layers.IncludesPointOnlyDownward COMMAND "${check}" "${PROJECT_SOURCE_DIR}")
add_test(NAME Layers.AnUpwardIncludeIsFound COMMAND "${check}" "${CMAKE_CURRENT_SOURCE_DIR}/upward")
set_tests_properties(Layers.IncludesPointOnlyDownward Layers.AnUpwardIncludeIsFound
  PROPERTIES LABELS unit)
set_tests_properties(Layers.AnUpwardIncludeIsFound
  PROPERTIES PASS_REGULAR_EXPRESSION "is in layer 1, which is not below 0")
