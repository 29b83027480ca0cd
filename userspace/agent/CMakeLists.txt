everflame_library(agent everflame::config everflame::fleet everflame::history everflame::os)
target_link_libraries(everflame_agent PRIVATE spdlog::spdlog)
