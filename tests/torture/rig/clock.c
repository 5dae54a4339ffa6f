/* The time of day, which a test moves for all processes at once. */
#include <time.h>

#include "tests/torture/rig/tape.h"

WRAP(int, clock_gettime, clockid_t clock, struct timespec *now)
{
	int result = __real_clock_gettime(clock, now);

	if (clock == CLOCK_REALTIME)
		now->tv_sec += tape_clock_shift_s();
	return result;
}
