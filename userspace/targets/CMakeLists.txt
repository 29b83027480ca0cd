everflame_library(targets everflame::metadata everflame::runtime)
target_link_libraries(everflame_targets PRIVATE spdlog::spdlog)
