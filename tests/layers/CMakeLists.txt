set(check "${CMAKE_CURRENT_SOURCE_DIR}/check-includes")
add_test(NAME Layers.TheProductKeepsTheRules COMMAND "${check}" "${PROJECT_SOURCE_DIR}")
set_tests_properties(Layers.TheProductKeepsTheRules PROPERTIES LABELS unit)

function(expect_fault name message)
  add_test(NAME Layers.${name} COMMAND "${check}" "${CMAKE_CURRENT_SOURCE_DIR}/faulty")
  set_tests_properties(Layers.${name} PROPERTIES LABELS unit PASS_REGULAR_EXPRESSION "${message}")
endfunction()

expect_fault(AnUpwardIncludeIsFound "is in layer 2, which is not below 0")
expect_fault(AnArchitecturesHeaderIsFound "neutral code may not include")
expect_fault(ARuntimesHeaderIsFound "only the registry may include")
expect_fault(KnowledgeOfJvmsIsFound "knowing.h: only runtime/hotspot may know")
