/* worker/insight/shape.h: a planned statement without its values. */
#pragma once
#include "worker/run/statement.h"

/* Returns its fingerprint. Unless the buffer is NULL, fills it with the text, cut to the length
 * that a note takes. */
uint64_t shape_of(struct worker *, const struct statement *, struct mg_buffer *);
/* mg_fingerprint(), for the texts of the job. Most jobs are one statement, which shape_of() then
 * need not read again. */
uint64_t shape_of_request(struct worker *, uint64_t before, const char *sql, size_t length);
