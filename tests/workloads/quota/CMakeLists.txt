native_workload(hungry hungry.c)
configure_file(meet-quotas "${PROJECT_BINARY_DIR}/tests/workloads/meet-quotas" COPYONLY)
