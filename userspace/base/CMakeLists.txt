# Linked statically: it is a few dozen instructions, and then no package needs it.
find_library(BOOST_CONTEXT_LIBRARY libboost_context.a REQUIRED)

everflame_library(base absl::flat_hash_map absl::flat_hash_set absl::inlined_vector absl::btree
  absl::statusor fmt::fmt Threads::Threads)
target_link_libraries(everflame_base PRIVATE spdlog::spdlog "${BOOST_CONTEXT_LIBRARY}")
# Whatever uses base can run on a fiber.
target_compile_options(everflame_base PUBLIC "SHELL:-include userspace/base/fiber_errno.h")
