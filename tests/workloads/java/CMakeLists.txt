set(for_every_jdk Allocator Chain CompareStrings Generations Heap Initialisers Locks Planted
  Plugin0000 SlowStart Spin States Trickle Workload)
list(TRANSFORM for_every_jdk REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/\\0.java")
add_custom_command(OUTPUT Workload.class DEPENDS ${for_every_jdk} VERBATIM
  COMMAND "${javac}" --release 8 -d . ${for_every_jdk})
set(classes Workload.class)
if(EXISTS "${EVERFLAME_TOOLS}/jdk21")  # Without it, the tests of virtual threads are skipped.
  add_custom_command(OUTPUT Virtual.class DEPENDS Virtual.java Workload.class VERBATIM
    COMMAND "${EVERFLAME_TOOLS}/jdk21/bin/javac" -cp . -d . "${CMAKE_CURRENT_SOURCE_DIR}/Virtual.java")
  list(APPEND classes Virtual.class)
endif()

foreach(kind stripped lacking-field)
  add_custom_command(OUTPUT ${kind}/lib/server/libjvm.so VERBATIM
    DEPENDS alter-jdk "${EVERFLAME_TOOLS}/jdk17/lib/server/libjvm.so"
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/alter-jdk" "${EVERFLAME_TOOLS}/jdk17" ${kind})
  list(APPEND altered ${kind}/lib/server/libjvm.so)
endforeach()

add_custom_target(java_workloads DEPENDS ${classes} ${altered})
