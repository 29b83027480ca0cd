# The runtime's tables and structures move between releases, so each toolchain builds this one.
foreach(toolchain go1.26 go1.27)
  if(NOT EXISTS "${EVERFLAME_TOOLS}/bin/${toolchain}")
    continue()  # Its test is skipped.
  endif()
  set(program "${PROJECT_BINARY_DIR}/tests/workloads/growth_${toolchain}")
  add_custom_command(OUTPUT "${program}" DEPENDS growth/main.go VERBATIM
    COMMAND "${CMAKE_COMMAND}" -E env CGO_ENABLED=0 GOTOOLCHAIN=local GOPROXY=off
      "${EVERFLAME_TOOLS}/bin/${toolchain}" -C "${CMAKE_CURRENT_SOURCE_DIR}/growth" build
      -buildvcs=false "-ldflags=-s -w" -o "${program}")
  list(APPEND growth_programs "${program}")
endforeach()

add_custom_target(go_workloads DEPENDS ${growth_programs})
add_dependencies(workloads go_workloads)
