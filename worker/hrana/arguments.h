/* worker/hrana/arguments.h: a statement's arguments, by Hrana's rules. One without a name goes to
 * SQLite's next index, whatever the parameter there is called. A name without a sigil matches each
 * sigil, and wins over a position. */
#pragma once
#include "worker/run/statement.h"

/* Fails unless every argument is used and, except under EXPLAIN, every parameter has one. */
bool arguments_bind(struct worker *, const struct statement *, struct mg_items);
