#pragma once

#include "userspace/unwind/caller_search.h"
