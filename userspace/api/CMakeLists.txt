find_package(nlohmann_json REQUIRED)
find_package(OpenSSL 3 REQUIRED)

everflame_library(api everflame::render everflame::server)
target_link_libraries(everflame_api PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto spdlog::spdlog)
