/* worker/db/opens.h: the SQL function mg_opens(name), which tells whether SQLite can find the
 * columns of a table or view. Asking a pragma for those of a broken one fails the whole query. */
#pragma once
#include "worker/worker.h"

/* Returns SQLite's result code. */
int opens_install(struct worker *);
