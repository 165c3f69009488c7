// Of CANN's tiling library, the host has the description of the chip.
#pragma once

#include <platform/platform_ascendc.h>
