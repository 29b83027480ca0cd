pkg_check_modules(ANALYSIS_RE2 REQUIRED IMPORTED_TARGET re2)

everflame_library(analysis everflame::profile)
target_link_libraries(everflame_analysis PRIVATE PkgConfig::ANALYSIS_RE2)
