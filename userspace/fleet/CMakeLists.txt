everflame_library(fleet everflame::api)
target_link_libraries(everflame_fleet PRIVATE spdlog::spdlog)
