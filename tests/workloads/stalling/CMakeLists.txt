native_workload(stalls stalls.c)
