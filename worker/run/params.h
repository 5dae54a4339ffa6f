/* worker/run/params.h: the values given for one SQL text, which all its statements share.
 * By position, ?N and $N take the N-th value, and a bare ? the one after the highest that its
 * statement has used so far. By name, :x, @x and $x all take the value named x. */
#pragma once
#include <sodium.h>

#include "worker/run/statement.h"

struct param;

struct params {
	struct param *list; /* if named, in order of name */
	size_t count, capacity;
	bool named;
};

/* Replaces the list with the values that stand next in the items, and moves past them. */
bool params_take(struct worker *, struct params *, struct mg_items *);
/* Fails unless the text uses every value, and has a value for every parameter. */
bool params_check(struct worker *, struct params *, struct mg_lexer text);
/* Once for each statement of a text that has passed that check. The values must outlast it. */
bool params_bind(struct worker *, struct params *, const struct statement *);
/* Returns SQLite's result code. The value's bytes are borrowed. */
int params_bind_value(sqlite3_stmt *, int index, const struct mg_value *);
/* How many values a call must give. */
size_t params_needed(const struct statement *);
/* Adds the values to a hash, in a form that does not depend on the order of names. */
void params_hash(const struct params *, crypto_generichash_state *);
void params_free(struct params *);
