/* worker/migrate/answer.h: what the actions share: the state that a request expects, and the
 * answer that gives the state it left. */
#pragma once
#include "worker/migrate/ledger.h"

/* The request's time for each statement that has none of its own. */
int64_t request_timeout_ms(const json_t *request);
/* Sets the error for a body of the wrong shape, and returns false. */
bool request_invalid(struct worker *, const char *what);

/* Sets the job's result: these members, which it takes, and the ledger's state. */
bool answer_send(struct worker *, const struct ledger *, json_t *members);
/* Adds an epoch that names the tenant's present state to the members, unless they have one. */
bool answer_note_epoch(struct worker *, json_t *members);
/* Answers in the same way, and makes the request's last commit. A checkpoint after it saves mgd a
 * second worker for the tenant; if a reader is in the way, it is left to mgd. */
bool answer_commit(struct worker *, const struct ledger *, json_t *members, bool checkpoint);
/* Nothing more was run, because the ledger is not as expected: here is how it stands. Rolls
 * back the open transaction. Takes the members. */
bool answer_stale(struct worker *, json_t *members);
