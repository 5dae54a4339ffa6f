/* worker/run/effects.h: what a request changes: the rows of each table, also through triggers and
 * cascades, and the schema. A rehearsal also shows a few of those rows. Only what the caller may
 * read is told, and the size of the report is bounded. */
#pragma once
#include "worker/run/statement.h"

/* Starts to watch the connection. */
struct effects *effects_open(struct worker *);
/* Runs the statement as statement_run() does, inside an open transaction. */
bool effects_run(struct effects *, struct statement *, const struct statement_output *);
/* Adds the report to the members of the job's typed result. */
bool effects_report(struct effects *);
void effects_close(struct effects *); /* NULL is ignored */
