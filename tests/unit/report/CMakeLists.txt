find_package(nlohmann_json REQUIRED)
everflame_test(report_test unit everflame::render nlohmann_json::nlohmann_json)
