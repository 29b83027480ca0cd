everflame_library(collector everflame::symbolize everflame::targets)
target_link_libraries(everflame_collector PRIVATE spdlog::spdlog)
