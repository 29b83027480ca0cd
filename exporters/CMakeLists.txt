find_package(prometheus-cpp REQUIRED)
pkg_check_modules(SNAPPY REQUIRED IMPORTED_TARGET snappy)
include("${PROJECT_SOURCE_DIR}/userspace/protobuf.cmake")

everflame_messages(store_messages)
everflame_library(exporters everflame::net everflame::profile everflame::store_messages
  prometheus-cpp::core)
target_link_libraries(everflame_exporters PRIVATE PkgConfig::SNAPPY spdlog::spdlog)
