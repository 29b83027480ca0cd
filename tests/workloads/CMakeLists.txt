# Programs whose behaviour is known, built as distributions build theirs: without frame pointers.
set(CMAKE_UNITY_BUILD OFF)
set(flags -O2 -fomit-frame-pointer -fno-optimize-sibling-calls -fno-builtin -D_GNU_SOURCE
  -Wall -Wextra $<$<BOOL:${EVERFLAME_WERROR}>:-Werror> "-I${PROJECT_SOURCE_DIR}")
set(built "")
set(javac "${EVERFLAME_TOOLS}/jdk17/bin/javac")  # Debian's, which is always there.

foreach(name mixed recursion pipeline plugin_host many_functions planted processes wait_states waits jit crowd)
  add_executable(workload_${name} ${name}.c)
  list(APPEND programs ${name})
endforeach()
foreach(side a b)
  add_executable(workload_twin_${side} twin.c)
  target_link_options(workload_twin_${side} PRIVATE -no-pie)
  add_library(workload_plugin_${side} MODULE plugin.c)
  target_link_options(workload_plugin_${side} PRIVATE -s)
  foreach(name twin_${side} plugin_${side})
    target_compile_definitions(workload_${name} PRIVATE SPIN=spin_${side})
    list(APPEND programs ${name})
  endforeach()
endforeach()
foreach(name strain hanging_fs ledger)
  add_executable(workload_${name} ${name}.c)
  list(APPEND programs ${name})
endforeach()
add_library(workload_clock_step MODULE clock_step.c)
list(APPEND programs clock_step)
foreach(name IN LISTS programs)
  target_compile_options(workload_${name} PRIVATE ${flags})
  set_target_properties(workload_${name} PROPERTIES OUTPUT_NAME ${name})
  list(APPEND built workload_${name})
endforeach()
target_compile_options(workload_mixed PRIVATE -g)
target_compile_options(workload_strain PRIVATE -g)
target_link_options(workload_jit PRIVATE -static)  # It runs in otherwise empty containers.

add_custom_command(OUTPUT mixed_musl DEPENDS mixed.c workload.h COMMAND_EXPAND_LISTS VERBATIM
  COMMAND musl-gcc "${flags}" -o mixed_musl "${CMAKE_CURRENT_SOURCE_DIR}/mixed.c")

function(go_workload name cgo)
  add_custom_command(OUTPUT ${name} DEPENDS go/main.go go/cgo.go go/self_profile/main.go VERBATIM
    COMMAND "${CMAKE_COMMAND}" -E env CGO_ENABLED=${cgo} CC=gcc GOTOOLCHAIN=local GOPROXY=off
      "${EVERFLAME_TOOLS}/bin/go" build -buildvcs=false -o "${CMAKE_CURRENT_BINARY_DIR}/${name}" ${ARGN}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/go")
endfunction()
go_workload(go_plain 0 "-ldflags=-s -w")
go_workload(go_cgo 1 "-ldflags=-s -w -linkmode=external")
go_workload(go_pie 0 "-ldflags=-s -w" -buildmode=pie)
go_workload(go_self_profile 0 ./self_profile)

add_custom_command(OUTPUT Recursion.class DEPENDS Recursion.java VERBATIM
  COMMAND "${javac}" -d . "${CMAKE_CURRENT_SOURCE_DIR}/Recursion.java")

foreach(script busy-host busy.js java-recursion real-program)
  configure_file(${script} ${script} COPYONLY)
endforeach()

add_custom_target(workloads DEPENDS mixed_musl go_plain go_cgo go_pie go_self_profile Recursion.class)

# Defines the workload NAME, which the tests find on their PATH. Further arguments are its sources.
function(native_workload name)
  add_executable(workload_${name} ${ARGN})
  target_compile_options(workload_${name} PRIVATE ${flags})
  set_target_properties(workload_${name} PROPERTIES OUTPUT_NAME ${name}
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/workloads")
  add_dependencies(workloads workload_${name})
endfunction()

everflame_add_folders()
add_dependencies(workloads java_workloads ${built})
