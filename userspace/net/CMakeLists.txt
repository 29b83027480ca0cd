find_package(OpenSSL 3 REQUIRED)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)

everflame_library(net everflame::base absl::random_random)
target_link_libraries(everflame_net PRIVATE OpenSSL::Crypto PkgConfig::CURL)
target_compile_definitions(everflame_net PRIVATE EVERFLAME_VERSION="${PROJECT_VERSION}")

everflame_add_folders()
