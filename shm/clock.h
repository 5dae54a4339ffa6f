/* shm/clock.h: the clocks. Deadlines are monotonic; only what is stored or shown is Unix time. */
#pragma once
#include <stdint.h>
#include <time.h>

#define MG_NS_PER_US INT64_C(1000)
#define MG_NS_PER_MS INT64_C(1000000)
#define MG_NS_PER_S INT64_C(1000000000)

static inline int64_t
mg_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * MG_NS_PER_S + now.tv_nsec;
}

static inline int64_t
mg_now_ns(void)
{
	return mg_clock_ns(CLOCK_MONOTONIC);
}

static inline int64_t
mg_unix_us(void)
{
	return mg_clock_ns(CLOCK_REALTIME) / MG_NS_PER_US;
}

static inline int64_t
mg_unix_ms(void)
{
	return mg_clock_ns(CLOCK_REALTIME) / MG_NS_PER_MS;
}
