#pragma once

#include "userspace/frames/registers.h"
