/* protocol/text/moment.h: a point in time, as a person writes it. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* A duration ago, such as "20m"; or "2027-01-31", then perhaps a time and a zone. Without a zone
 * it is UTC, as the times that Mudguard prints are. */
bool mg_moment_parse(const char *, int64_t *unix_us);
/* The same, or an epoch in digits. */
bool mg_moment_parse_epoch(const char *, int64_t *epoch);
#define MG_MOMENT_FORMS \
	"an age such as 20m, a time such as 2027-01-31T14:30:00Z, or the epoch of a commit"
