find_package(yaml-cpp REQUIRED)

everflame_library(config everflame::collector everflame::exporters everflame::server)
target_link_libraries(everflame_config PRIVATE spdlog::spdlog yaml-cpp)
