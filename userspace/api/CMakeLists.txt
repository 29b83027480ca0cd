find_package(nlohmann_json REQUIRED)
include("${PROJECT_SOURCE_DIR}/userspace/protobuf.cmake")

everflame_messages(querier_messages)
everflame_library(api everflame::querier_messages everflame::render everflame::server)
target_link_libraries(everflame_api PRIVATE nlohmann_json::nlohmann_json spdlog::spdlog)
