pkg_check_modules(UNWIND_ORACLE REQUIRED IMPORTED_TARGET libdw libelf)
find_program(GCC_PROGRAM gcc REQUIRED)
find_program(MUSL_GCC_PROGRAM musl-gcc REQUIRED)

everflame_test(unwind_test unit everflame::unwind PkgConfig::UNWIND_ORACLE)
file(GLOB arch_sources CONFIGURE_DEPENDS arch/${EVERFLAME_ARCH}/*.cc)
target_sources(unwind_test PRIVATE ${arch_sources})
target_compile_definitions(unwind_test PRIVATE PROGRAMS_DIRECTORY="${CMAKE_CURRENT_BINARY_DIR}"
  LIBRARY_DIRECTORY="/lib/${CMAKE_LIBRARY_ARCHITECTURE}"
  PROMETHEUS_PROGRAM="${EVERFLAME_TOOLS}/bin/prometheus")

# The same program, with each kind of unwind data. Sanitizers and other flags of the build stay out.
function(unwind_test_program name compiler)
  set(source "${CMAKE_CURRENT_SOURCE_DIR}/programs/obstacles.c")
  add_custom_command(OUTPUT ${name} DEPENDS "${source}"
    COMMAND "${compiler}" -O2 -fomit-frame-pointer -pthread ${ARGN} "${source}" -o ${name})
  target_sources(unwind_test PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${name}")
endfunction()

unwind_test_program(obstacles_dynamic "${GCC_PROGRAM}" -Wl,-z,lazy)
unwind_test_program(obstacles_unindexed "${GCC_PROGRAM}" -static -Wl,--no-eh-frame-hdr)
unwind_test_program(obstacles_debug_frame "${GCC_PROGRAM}" -static -g -fno-asynchronous-unwind-tables)
unwind_test_program(obstacles_musl "${MUSL_GCC_PROGRAM}")
