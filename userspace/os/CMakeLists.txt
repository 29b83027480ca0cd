everflame_library(os everflame::base)
target_link_libraries(everflame_os PRIVATE spdlog::spdlog)
