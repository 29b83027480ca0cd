find_package(nlohmann_json REQUIRED)

everflame_library(metadata everflame::net everflame::profile)
target_link_libraries(everflame_metadata PRIVATE
  absl::time nlohmann_json::nlohmann_json spdlog::spdlog)
