/* tools/libmg/migrate/pace.h: how many tenants a run has at work at once.
 * A quick tenant mostly waits for syncs, so it takes many to keep the cores busy. A slow one may
 * keep a core busy by itself, and any of them takes time from the server's other callers. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define PACE_MAX_JOBS 256
#define PACE_SIZE_UNKNOWN INT64_MAX

struct pace {
	int64_t asked; /* the caller's number, which always stands; or 0 */
	int doubt; /* how many more idle tenants it takes to forget a slow one; 0 if quick */
	bool alone; /* the server of the tenant that finished last had no other callers */
};

/* An idle tenant ran no file, so its time says little of those that must. */
void pace_note(struct pace *, int64_t elapsed_ms, bool idle, bool alone);
/* How many may be at work once a tenant of this many bytes has started. */
int64_t pace_places(const struct pace *, int64_t size);
/* The most that pace_places() can give. */
int64_t pace_most(const struct pace *);
