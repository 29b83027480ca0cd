everflame_library(process everflame::base)

foreach(bits 32 64)
  find_file(UNISTD_${bits} asm/unistd_${bits}.h REQUIRED)
  file(STRINGS "${UNISTD_${bits}}" calls REGEX "^#define __NR_[a-z0-9_]+ [0-9]+$")
  list(TRANSFORM calls REPLACE "#define __NR_([a-z0-9_]+) ([0-9]+)" "{\\2, \"\\1\"},\n")
  list(JOIN calls "" table)
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/syscalls_${bits}.inc" CONTENT "${table}")
endforeach()
