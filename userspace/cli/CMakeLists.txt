find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

everflame_library(cli everflame::agent)
target_link_libraries(everflame_cli PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json spdlog::spdlog)
target_compile_definitions(everflame_cli PRIVATE EVERFLAME_VERSION="${PROJECT_VERSION}")

add_executable(everflame main.cc)
target_link_libraries(everflame PRIVATE everflame::cli)
target_link_options(everflame PRIVATE LINKER:--as-needed,-z,relro,-z,now)
set_target_properties(everflame PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
