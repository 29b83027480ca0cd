find_package(LibLZMA REQUIRED)
find_package(Protobuf REQUIRED)
pkg_check_modules(TEST_RE2 REQUIRED IMPORTED_TARGET re2)

set(generated "${PROJECT_BINARY_DIR}/generated/tests/replay")
add_custom_command(OUTPUT "${generated}/case.pb.cc" "${generated}/case.pb.h" VERBATIM
  DEPENDS case.proto
  COMMAND protobuf::protoc -I "${PROJECT_SOURCE_DIR}" --cpp_out "${PROJECT_BINARY_DIR}/generated"
    "${CMAKE_CURRENT_SOURCE_DIR}/case.proto")
add_library(replay_messages STATIC "${generated}/case.pb.cc")
set_target_properties(replay_messages PROPERTIES UNITY_BUILD OFF)
target_link_libraries(replay_messages PUBLIC everflame_options protobuf::libprotobuf-lite)
target_compile_options(replay_messages PRIVATE -O0 -w)

file(GLOB support CONFIGURE_DEPENDS support/*.cc)
add_library(replay_support STATIC ${support})
target_link_libraries(replay_support
  PUBLIC replay_messages everflame::collector PRIVATE LibLZMA::LibLZMA)
target_compile_options(replay_support PRIVATE -O1)

# support/system.cc defines these wrappers.
set(wrapped clock_gettime close fstatfs getauxval getpid getrusage open openat pread
  process_vm_readv read statx syscall)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
target_link_options(replay_support INTERFACE ${wrapped})

add_executable(replay tool/main.cc)
target_link_libraries(replay PRIVATE replay_support)
target_compile_options(replay PRIVATE -O0)

everflame_test(replay_test unit replay_support PkgConfig::TEST_RE2)
target_sources(replay_test PRIVATE ../integration/support/samples.cc)
target_compile_definitions(replay_test PRIVATE EVERFLAME_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases")
