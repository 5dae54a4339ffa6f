/* The time of day and the uptime, which a test moves for all processes at once. Deadlines and
 * timers use another clock. */
#include <time.h>

#include "tests/torture/rig/tape.h"

WRAP(int, clock_gettime, clockid_t clock, struct timespec *now)
{
	int result = __real_clock_gettime(clock, now);

	if (clock == CLOCK_REALTIME || clock == CLOCK_BOOTTIME)
		now->tv_sec += tape_clocks()->passed_s;
	if (clock == CLOCK_REALTIME)
		now->tv_sec += tape_clocks()->wrong_s;
	return result;
}
