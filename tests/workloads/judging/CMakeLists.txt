native_workload(copied_orders copied_orders.cc)
target_compile_options(workload_copied_orders PRIVATE -g)

add_custom_command(OUTPUT io/shop/Till.class DEPENDS Till.java VERBATIM
  COMMAND "${javac}" -d . "${CMAKE_CURRENT_SOURCE_DIR}/Till.java")
add_custom_target(judging_workloads DEPENDS io/shop/Till.class)
add_dependencies(workloads judging_workloads)
