find_package(nlohmann_json REQUIRED)

everflame_library(agent everflame::config everflame::fleet everflame::history everflame::os)
target_link_libraries(everflame_agent PRIVATE nlohmann_json::nlohmann_json spdlog::spdlog)
