/* worker/encode/arrow.h: what Arrow files and streams share: rows are gathered into a batch of
 * bounded size, which is then written with the types that the format has chosen. */
#pragma once
#include "protocol/rows/arrow/ipc.h"
#include "worker/encode/format.h"

struct arrow {
	struct mg_batch batch;
	struct mg_arrow_writer writer;
};

bool arrow_init(struct arrow *, struct encoding *, bool file);
bool arrow_add(struct arrow *, struct encoding *, const struct mg_value *cells);
bool arrow_full(const struct arrow *);
/* Whether the schema is out. */
bool arrow_started(const struct arrow *);
/* Writes the schema if it is not out, and the batch if it has rows. The batch keeps them. */
bool arrow_write(struct arrow *, struct encoding *);
void arrow_free(struct arrow *);

/* The type that a column's declaration suggests, or MG_NULL. */
enum mg_type arrow_declared_type(const struct mg_column *);
/* The plainest type for the column's values so far; without any, the declared one. */
unsigned arrow_plainest_type(const struct arrow *, size_t column);
