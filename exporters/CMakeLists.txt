find_package(prometheus-cpp REQUIRED)

everflame_library(exporters everflame::profile prometheus-cpp::core)
