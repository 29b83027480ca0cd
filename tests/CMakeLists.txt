find_package(GTest REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)

set(cache_home "$ENV{XDG_CACHE_HOME}")
if(NOT cache_home)
  set(cache_home "$ENV{HOME}/.cache")
endif()
set(EVERFLAME_TOOLS "${cache_home}/everflame-tools"
  CACHE PATH "Where scripts/install-test-tools put Go, pprof, Prometheus and the kernels")

add_custom_target(unit_tests)

# Defines the GoogleTest program NAME from the calling folder's own sources, whose tests get
# the given CTest label. Further arguments are libraries.
function(everflame_test name label)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE everflame_options GTest::gmock_main ${ARGN})
  # Optimising GoogleTest's templates takes longer than running them.
  target_compile_options(${name} PRIVATE -O0)
  set(properties TIMEOUT 300)
  if(label STREQUAL "unit")
    add_dependencies(unit_tests ${name})
  elseif(label STREQUAL "kernels")
    set(properties TIMEOUT 600 COST 1000)  # The longest test starts first.
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES LABELS ${label} ${properties})
  set(marks "${CMAKE_CURRENT_BINARY_DIR}/${name}_marks.cmake")
  file(CONFIGURE OUTPUT "${marks}" @ONLY CONTENT [[
set(tests "${@name@_TESTS}")
include("@PROJECT_SOURCE_DIR@/tests/marks.cmake")
]])
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${marks}")
endfunction()

include(GoogleTest)
everflame_add_folders()
