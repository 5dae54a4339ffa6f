/* tools/mgctl/frame/progress.h: how far a long job has got, on standard error. A terminal gets a
 * bar with counts, rate and time left; anything else gets a plain line every few seconds. A job
 * that ends quickly shows nothing. One job at a time. */
#pragma once
#include <stdint.h>

struct progress {
	const char *label; /* "Importing" */
	const char *unit; /* "tenants"; NULL for bytes */
	int64_t total; /* 0 if unknown; may be changed on the way */
	const char *detail; /* "3 failed", or NULL; may be changed on the way */
	int64_t started_ns, due_ns;
};

struct progress progress_start(const char *label, const char *unit, int64_t total);
/* Cheap: call it as often as you like. */
void progress_update(struct progress *, int64_t done);
/* Takes the bar off the screen, until the next update. Call it when the job ends; the functions
 * of report.h do so themselves. */
void progress_clear(void);
