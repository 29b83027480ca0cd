find_library(BCC_LOADER_LIBRARY libbcc-loader-static.a REQUIRED)

everflame_test(binary_test unit everflame::binary "${BCC_LOADER_LIBRARY}" dw elf lzma)
target_compile_definitions(binary_test PRIVATE
  LIBJVM="${EVERFLAME_TOOLS}/jdk17/lib/server/libjvm.so")
