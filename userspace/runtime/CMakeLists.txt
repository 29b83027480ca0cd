everflame_library(runtime everflame::kernel everflame::profile everflame::unwind)
target_link_libraries(everflame_runtime PRIVATE spdlog::spdlog)
