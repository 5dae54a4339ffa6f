#include "protocol/text/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* A duration of this many ms still fits in nanoseconds when added to the clock. */
#define MAX_DURATION_MS (INT64_C(100) * 365 * 86400000)
#define MAX_SIZE (INT64_C(1) << 53)

/* Each list begins with the units that are printed, largest first and ending with the unit 1. */
struct unit {
	const char *name;
	int64_t factor;
};

static const struct unit durations[] = { { "d", 86400000 }, { "h", 3600000 }, { "m", 60000 },
	{ "s", 1000 }, { "ms", 1 }, { "min", 60000 }, { NULL, 0 } };

static const struct unit sizes[] = { { "TiB", INT64_C(1) << 40 }, { "GiB", 1 << 30 },
	{ "MiB", 1 << 20 }, { "KiB", 1 << 10 }, { "B", 1 }, { "", 1 }, { "kB", 1000 },
	{ "MB", 1000000 }, { "GB", 1000000000 }, { "TB", INT64_C(1000000000000) }, { NULL, 0 } };

/* Reads the digits itself, because strtod follows the locale of whoever links libmg. */
static bool
parse(const char *text, const struct unit *unit, int64_t max, int64_t *out)
{
	double value = 0, divisor = 1;
	bool fraction = false, digits = false;

	for (; (*text >= '0' && *text <= '9') || (*text == '.' && !fraction); text++) {
		if (*text == '.') {
			fraction = true;
			continue;
		}
		digits = true;
		value = value * 10 + (*text - '0');
		divisor *= fraction ? 10 : 1;
	}
	text += strspn(text, " ");
	while (unit->name != NULL && strcasecmp(text, unit->name) != 0)
		unit++;
	value = value * (double)unit->factor / divisor;
	if (!digits || unit->name == NULL || !(value <= (double)max))
		return false;
	*out = (int64_t)value;
	*out += (double)*out < value;
	return true;
}

static struct mg_unit_text
format(int64_t value, const struct unit *unit)
{
	struct mg_unit_text out;

	while (unit->factor > 1 && (value == 0 || value % unit->factor != 0))
		unit++;
	snprintf(out.text, sizeof out.text, "%" PRId64 "%s", value / unit->factor, unit->name);
	return out;
}

bool
mg_duration_parse(const char *text, int64_t *ms)
{
	return parse(text, durations, MAX_DURATION_MS, ms);
}

bool
mg_size_parse(const char *text, int64_t *bytes)
{
	return parse(text, sizes, MAX_SIZE, bytes);
}

struct mg_unit_text
mg_duration_format(int64_t ms)
{
	return format(ms, durations);
}

struct mg_unit_text
mg_size_format(int64_t bytes)
{
	return format(bytes, sizes);
}
