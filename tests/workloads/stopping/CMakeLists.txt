native_workload(stops stops.c)
