/* worker/migrate/apply.h: running one migration.
 * Invariant: every transaction first checks, under the write turn, that the ledger is in the state
 * that the request names, and commits together with a row that moves it on. So whatever stops a
 * run, and however many run at once, no statement commits twice. */
#pragma once
#include "worker/migrate/ledger.h"

bool apply_run(struct worker *, json_t *request);
