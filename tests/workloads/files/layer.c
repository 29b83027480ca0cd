// One of tenant's libraries. make-image gives each copy's function another number.
#include "tests/workloads/workload.h"

FRAME static void layer_00(void (*next)(void)) { next(); }

void enter_layer(void (*next)(void)) { layer_00(next); }
