/* protocol/text/fingerprint.h: what may be shown of a query in place of its SQL. */
#pragma once
#include <inttypes.h>
#include <stddef.h>

#define MG_FINGERPRINT_FORMAT "%016" PRIx64

/* A hash of the SQL without its literals, comments, spacing and letter case. Pass 0, or the
 * fingerprint of the statements before it in a batch. Never returns 0. */
uint64_t mg_fingerprint(uint64_t before, const char *sql, size_t length);
