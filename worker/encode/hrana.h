/* worker/encode/hrana.h: statements' results in Hrana's JSON. The format writes each from its
 * columns on; the caller writes all that stands around them, straight to the sink. */
#pragma once
#include "worker/encode/format.h"

extern const struct format format_hrana;

/* Before a statement: notes the place that hrana_rewind() goes back to. */
bool hrana_mark(struct encoding *, bool want_rows);
/* After it has failed: takes back its output, but for the whole rows of a stream. If that cannot be
 * done, nothing more can be written. */
bool hrana_rewind(struct encoding *);
/* The member "cols". */
void hrana_put_columns(struct mg_sink *, const struct mg_columns *);
