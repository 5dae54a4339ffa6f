/* worker/migrate/warnings.h: what a dry run notices: long holds of the turn, and data that is
 * dropped. Nothing is done unless they are wanted. */
#pragma once
#include "worker/migrate/ledger.h"
#include "worker/run/statement.h"

/* In place of a step's index. */
#define WARNINGS_CHECK (-1) /* of foreign keys */

struct warnings {
	bool wanted;
	int64_t step; /* the one that is running */
	json_t *found;
	json_t *tables; /* by root page, the names that they had before the request */
	json_t *dropped; /* the step, table and column of each that held data */
	int64_t held_ns; /* by the statements of this transaction */
	bool blamed; /* one of them was long by itself */
	bool failed; /* memory ran out */
};

/* At the start of each transaction, and at its end. */
bool warnings_begin(struct worker *, struct warnings *);
void warnings_end_transaction(struct warnings *);
/* Between planning a statement and running it. */
bool warnings_before(struct worker *, struct warnings *, const struct statement *);
/* That step has held the turn from then until now. */
void warnings_time(struct warnings *, int64_t step, int64_t since_ns);
/* Adds "warnings" to the answer, after the request's last statement. */
bool warnings_report(struct worker *, struct warnings *, json_t *answer);
void warnings_free(struct warnings *);
