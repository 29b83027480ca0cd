add_executable(history_bench EXCLUDE_FROM_ALL history_bench.cc)
target_link_libraries(history_bench PRIVATE everflame::history everflame::render)
