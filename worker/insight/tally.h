/* worker/insight/tally.h: counting what each of a tenant's statements costs, in shm/tally.h. None
 * of this can fail a statement. */
#pragma once
#include "worker/run/statement.h"

/* Around the run of a planned and bound statement. The first tells mgd the text, if it is new. */
void tally_begin(struct worker *, const struct statement *);
void tally_end(struct worker *, const struct statement *, bool ok);
/* Around the steps of the tenant's own statement, whose rows alone count. */
void tally_start_rows(struct worker *);
void tally_stop_rows(struct worker *, uint64_t returned);
/* Shows the rows so far, for the case that the worker is stopped before the statement ends. */
void tally_show_rows(struct worker *);
