/* protocol/text/units.h: durations ("250ms", "1.5s", "2m", "24h", "7d") and sizes ("64MiB"). */
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct mg_unit_text {
	char text[32];
};

/* A duration needs its unit; a size without one is bytes. Neither is negative. */
bool mg_duration_parse(const char *, int64_t *ms);
bool mg_size_parse(const char *, int64_t *bytes);
/* Exact, in the largest unit that divides the value. */
struct mg_unit_text mg_duration_format(int64_t ms);
struct mg_unit_text mg_size_format(int64_t bytes);
