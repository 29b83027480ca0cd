everflame_library(symbolize everflame::binary everflame::process)
target_link_libraries(everflame_symbolize PRIVATE spdlog::spdlog)
