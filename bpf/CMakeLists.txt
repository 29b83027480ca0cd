find_program(BPF_CLANG NAMES clang-19 clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

set(object "${CMAKE_CURRENT_BINARY_DIR}/everflame.bpf.o")
set(skeleton "${PROJECT_BINARY_DIR}/generated/everflame.skel.h")
file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.h)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/generated")

# The linking step drops DWARF and keeps BTF, which makes the embedded object much smaller.
# The analyzer follows calls into the skeleton, and does not know that libbpf frees it.
add_custom_command(OUTPUT "${skeleton}"
  COMMAND "${BPF_CLANG}" -target bpf -mcpu=v3 -O2 -g -Wall -Wextra
    "$<$<BOOL:${EVERFLAME_WERROR}>:-Werror>" "-I${PROJECT_SOURCE_DIR}"
    "-I${PROJECT_BINARY_DIR}/arch" "-I/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}"
    -c "${CMAKE_CURRENT_SOURCE_DIR}/everflame.bpf.c" -o "${object}.debug"
  COMMAND "${BPFTOOL}" gen object "${object}" "${object}.debug"
  COMMAND "${BPFTOOL}" gen skeleton "${object}" name everflame_bpf > "${skeleton}"
  COMMAND sed -i -e "1i // NOLINTBEGIN" -e "$ a // NOLINTEND" "${skeleton}"
  DEPENDS everflame.bpf.c ${headers}
  COMMENT "Building the BPF programs"
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(everflame_bpf DEPENDS "${skeleton}")
