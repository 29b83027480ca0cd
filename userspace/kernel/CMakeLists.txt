pkg_check_modules(LIBBPF REQUIRED IMPORTED_TARGET libbpf>=1.1)

everflame_library(kernel everflame::process)
target_link_libraries(everflame_kernel PRIVATE PkgConfig::LIBBPF spdlog::spdlog)
add_dependencies(everflame_kernel everflame_bpf)
