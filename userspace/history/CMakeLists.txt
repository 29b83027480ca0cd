everflame_library(history everflame::profile)
target_link_libraries(everflame_history PRIVATE spdlog::spdlog)
