find_package(nlohmann_json REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cc)
file(GLOB program_sources CONFIGURE_DEPENDS programs/*)
set(unwind_tests "${PROJECT_SOURCE_DIR}/tests/unit/unwind")
set(fuzzed analysis api base binary config fleet history metadata net process profile render runtime
  server unwind)
list(TRANSFORM fuzzed PREPEND everflame_)

# Every build defines it, so that clang-tidy finds the sources. Only one with ASan makes it.
add_executable(fuzz EXCLUDE_FROM_ALL ${sources} "${unwind_tests}/arch/${EVERFLAME_ARCH}/stepper.cc")
target_link_libraries(fuzz PRIVATE ${fuzzed} nlohmann_json::nlohmann_json)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer -Wl,--wrap=syscall)
target_compile_definitions(fuzz PRIVATE EVERFLAME_SOURCE="${PROJECT_SOURCE_DIR}"
  EVERFLAME_TOOLS="${EVERFLAME_TOOLS}" EVERFLAME_FUZZ_PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}")
if(NOT EVERFLAME_SANITIZE MATCHES address OR NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  return()
endif()

# These are slow to compile. One only writes, and the other reads only its user's own files.
list(REMOVE_ITEM fuzzed everflame_render everflame_config)
foreach(library IN LISTS fuzzed)
  target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()
# For the other libraries, optimising takes longer than it saves.
foreach(library base binary profile runtime unwind)
  target_compile_options(everflame_${library} PRIVATE -O1)
endforeach()
add_custom_command(OUTPUT Subject.class VERBATIM
  DEPENDS ${program_sources} "${unwind_tests}/programs/obstacles.c"
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/programs/build" "${EVERFLAME_TOOLS}/jdk17/bin/javac")
add_custom_target(fuzz_programs DEPENDS Subject.class)
add_dependencies(fuzz fuzz_programs)
add_dependencies(unit_tests fuzz)

add_test(NAME Fuzz.ShortRunsFindNothing COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run")
set_tests_properties(Fuzz.ShortRunsFindNothing PROPERTIES LABELS unit COST 1000 TIMEOUT 900
  ENVIRONMENT "EVERFLAME_FUZZ=${CMAKE_CURRENT_BINARY_DIR}/fuzz")
