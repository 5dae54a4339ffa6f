/* supervisor/base/timer.h: libevent's timers, in nanoseconds. */
#pragma once
#include <event2/event.h>
#include <event2/event_struct.h>

#include "shm/clock.h"

/* Never fires early. Replaces the timer's earlier time, if it had one. */
static inline void
timer_after_ns(struct event *timer, int64_t delay_ns)
{
	int64_t us = delay_ns > 0 ? (delay_ns + MG_NS_PER_US - 1) / MG_NS_PER_US : 0;

	evtimer_add(timer, (&(struct timeval){ .tv_sec = us / 1000000, .tv_usec = us % 1000000 }));
}

static inline void
timer_after_ms(struct event *timer, int64_t delay_ms)
{
	timer_after_ns(timer, delay_ms * MG_NS_PER_MS);
}

/* Sets it only if it is not set already. */
static inline void
timer_ensure_ms(struct event *timer, int64_t delay_ms)
{
	if (!evtimer_pending(timer, NULL))
		timer_after_ms(timer, delay_ms);
}

/* The head of a libevent callback that needs only its argument. */
#define EVENT_CALLBACK(name, arg) \
	static void name(evutil_socket_t event_fd __attribute__((unused)), \
	    short event_flags __attribute__((unused)), void *(arg))
