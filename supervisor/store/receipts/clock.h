/* supervisor/store/receipts/clock.h: Unix time for what is stored and expires, with a list of its
 * jumps. Real time is the machine's uptime, added up across boots. Whenever Unix time jumps against
 * real time, the old difference between them is saved. So mgd knows the range of times that the
 * clock showed in, say, the last real week, and anything dated outside that range is older than a
 * week. Time with the machine off looks like a jump, which can only make things last longer. */
#pragma once
#include "supervisor/store/receipts/receipts.h"

/* Unix microseconds. */
struct readings {
	int64_t lowest, highest;
};

bool clock_open(struct receipts *, struct mg_error *);
int64_t clock_now_us(struct receipts *);
/* The same, but it follows a jump back only once that is on disk. For dating what must last. */
int64_t clock_lasting_us(struct receipts *);
/* Bounds for all that the clock has read in this much real time, up to now. */
struct readings clock_readings(struct receipts *, int64_t last_ms);
