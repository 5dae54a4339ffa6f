/* supervisor/store/receipts/clock.h: Unix time for what is stored and expires, and a memory of its
 * jumps. Real time is measured by the machine's uptime, added up across boots. Each time Unix time
 * moves against that, the old difference is noted. So mgd can say what the clock has read during
 * the last stretch of real time, and anything that bears another time is older than that. Time with
 * the machine off looks like a jump: it can only make things last longer. */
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
