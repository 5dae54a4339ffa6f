/* tools/libmg/clock.h: deadlines, which are monotonic nanoseconds. */
#pragma once
#include <stdbool.h>

#include "shm/clock.h"

#define NEVER INT64_MAX
/* About 30 years. Anything longer sets no limit, and must not overflow. */
#define LONGEST_TIMEOUT_MS INT64_C(1000000000000)
/* The longest that any wait goes without asking whether to go on. */
#define TICK_MS 50

/* A timeout of 0 is none. */
static inline int64_t
deadline_after(int64_t timeout_ms)
{
	if (timeout_ms <= 0 || timeout_ms > LONGEST_TIMEOUT_MS)
		return NEVER;
	return mg_now_ns() + timeout_ms * MG_NS_PER_MS;
}

static inline bool
deadline_passed(int64_t deadline_ns)
{
	return mg_now_ns() >= deadline_ns;
}

/* Rounded up, and at least 1. */
static inline int64_t
deadline_remaining_ms(int64_t deadline_ns)
{
	int64_t left_ns = deadline_ns - mg_now_ns();

	return left_ns > 0 ? (left_ns - 1) / MG_NS_PER_MS + 1 : 1;
}

static inline int64_t
deadline_min(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

/* The tighter of two timeouts, where 0 is none. */
static inline int64_t
timeout_min(int64_t a, int64_t b)
{
	return a == 0 || (b != 0 && b < a) ? b : a;
}

/* Less than a second. A signal may cut it short. */
static inline void
pause_us(int64_t us)
{
	nanosleep(&(struct timespec){ .tv_nsec = us * MG_NS_PER_US }, NULL);
}
