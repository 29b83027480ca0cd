everflame_library(targets everflame::kernel everflame::metadata everflame::profile
  everflame::runtime everflame::unwind)
target_link_libraries(everflame_targets PRIVATE spdlog::spdlog)
target_link_libraries(everflame_targets PUBLIC everflame::collector)
