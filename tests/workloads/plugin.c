// A library that is built twice, with different names for SPIN, and stripped.
#include "tests/workloads/workload.h"

FRAME void neighbour_before(void) { count_down(1); }

// Stripping leaves this function as a gap between two exported symbols.
__attribute__((visibility("hidden"))) FRAME void unnamed(void) { count_down(2000000); }

FRAME void neighbour_after(void) { count_down(2); }

FRAME void SPIN(void) { unnamed(); }

void run_plugin(void) { SPIN(); }
