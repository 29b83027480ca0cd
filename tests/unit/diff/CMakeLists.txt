find_package(nlohmann_json REQUIRED)
everflame_test(diff_test unit everflame::render nlohmann_json::nlohmann_json)
