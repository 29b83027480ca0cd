find_package(LibLZMA REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
find_library(LLVM_DEMANGLE_LIBRARY libLLVMDemangle.a HINTS /usr/lib/llvm-19/lib REQUIRED)
find_path(LLVM_DEMANGLE_INCLUDE llvm/Demangle/ItaniumDemangle.h HINTS /usr/include/llvm-19 REQUIRED)

everflame_library(binary everflame::base)
target_include_directories(everflame_binary SYSTEM PRIVATE "${LLVM_DEMANGLE_INCLUDE}")
target_link_libraries(everflame_binary PRIVATE
  PkgConfig::ZSTD LibLZMA::LibLZMA ZLIB::ZLIB "${LLVM_DEMANGLE_LIBRARY}")
