/* worker/hrana/stored.h: the SQL texts that a stream has stored, by id. During a job the new ones
 * lie in its items, so a stream that closes copies none. Zero is an empty set. */
#pragma once
#include "worker/worker.h"

#define STORED_MAX 150 /* as libSQL's server allows */

struct stored {
	size_t count;
	bool changed;
	struct stored_text {
		int64_t id;
		const char *sql;
		size_t length;
	} list[STORED_MAX];
};

/* A working copy of the stream's. */
void stored_load(const struct worker *, struct stored *out);
/* Makes it the stream's, in memory that counts against max_memory. */
bool stored_keep(struct worker *, const struct stored *);

/* NULL if there is none. */
const struct stored_text *stored_find(const struct stored *, int64_t id);
bool stored_add(struct stored *, int64_t id, const struct mg_value *sql, struct mg_error *);
void stored_remove(struct stored *, int64_t id);
