everflame_library(base absl::flat_hash_map absl::flat_hash_set absl::inlined_vector absl::btree
  absl::statusor fmt::fmt Threads::Threads)
target_link_libraries(everflame_base PRIVATE spdlog::spdlog)
