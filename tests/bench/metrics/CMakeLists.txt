add_executable(metrics_bench EXCLUDE_FROM_ALL metrics_page.cc)
target_link_libraries(metrics_bench PRIVATE everflame::exporters everflame::api)
