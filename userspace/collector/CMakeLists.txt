everflame_library(collector everflame::kernel everflame::metadata everflame::profile
  everflame::runtime everflame::symbolize everflame::unwind)
target_link_libraries(everflame_collector PRIVATE spdlog::spdlog)
