find_package(nlohmann_json REQUIRED)
find_package(prometheus-cpp REQUIRED)
pkg_check_modules(SNAPPY REQUIRED IMPORTED_TARGET snappy)

everflame_library(exporters everflame::net everflame::profile prometheus-cpp::core)
target_link_libraries(everflame_exporters PRIVATE
  absl::random_random nlohmann_json::nlohmann_json PkgConfig::SNAPPY spdlog::spdlog)
