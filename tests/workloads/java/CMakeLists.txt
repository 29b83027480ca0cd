set(for_every_jdk Chain CompareStrings Generations Heap Initialisers Planted Plugin0000 SlowStart
  Spin States Trickle Workload)
list(TRANSFORM for_every_jdk REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/\\0.java")
add_custom_command(OUTPUT Workload.class DEPENDS ${for_every_jdk} VERBATIM
  COMMAND "${EVERFLAME_TOOLS}/jdk8/bin/javac" -d . ${for_every_jdk})
add_custom_command(OUTPUT Virtual.class DEPENDS Virtual.java Workload.class VERBATIM
  COMMAND "${EVERFLAME_TOOLS}/jdk21/bin/javac" -cp . -d . "${CMAKE_CURRENT_SOURCE_DIR}/Virtual.java")

foreach(kind stripped lacking-field)
  add_custom_command(OUTPUT ${kind}/lib/server/libjvm.so VERBATIM
    DEPENDS alter-jdk "${EVERFLAME_TOOLS}/jdk17/lib/server/libjvm.so"
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/alter-jdk" "${EVERFLAME_TOOLS}/jdk17" ${kind})
  list(APPEND altered ${kind}/lib/server/libjvm.so)
endforeach()

add_custom_target(java_workloads DEPENDS Virtual.class ${altered})
