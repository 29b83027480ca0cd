#include "userspace/profile/profile.h"
