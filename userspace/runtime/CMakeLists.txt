everflame_library(runtime everflame::base everflame::binary everflame::process)

# Only BCC's ELF helpers: the whole of BCC would bring LLVM with it.
find_library(BCC_LOADER_LIBRARY libbcc-loader-static.a REQUIRED)
pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)
target_link_libraries(everflame_runtime PRIVATE "${BCC_LOADER_LIBRARY}" PkgConfig::LIBELF)
