/* worker/insight/shape.h: a planned statement without its values. */
#pragma once
#include "worker/run/statement.h"

/* Returns its fingerprint. Unless the buffer is NULL, fills it with the text, cut to the length
 * that a note takes. */
uint64_t shape_of(struct worker *, const struct statement *, struct mg_buffer *);
