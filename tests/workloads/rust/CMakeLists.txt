# Debian's compiler by default, whatever else is on the PATH.
set(EVERFLAME_RUSTC /usr/bin/rustc CACHE FILEPATH "Compiles the Rust workloads")
set(program "${PROJECT_BINARY_DIR}/tests/workloads/rust_waits")
add_custom_command(OUTPUT "${program}" DEPENDS rust_waits.rs VERBATIM
  COMMAND "${EVERFLAME_RUSTC}" --edition 2021 -O -C strip=symbols -o "${program}"
    "${CMAKE_CURRENT_SOURCE_DIR}/rust_waits.rs")
add_custom_target(rust_workloads DEPENDS "${program}")
add_dependencies(workloads rust_workloads)
