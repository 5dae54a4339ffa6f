/* worker/upkeep/upkeep.h: MG_OP_UPKEEP, whose actions protocol/ipc/upkeep.h describes. */
#pragma once
#include "protocol/ipc/upkeep.h"
#include "worker/worker.h"

bool upkeep_run(struct worker *);

/* On the running tenant. */
bool upkeep_backup(struct worker *, const struct mg_upkeep *);
bool upkeep_check(struct worker *, const struct mg_upkeep *);
/* On a file that no other process has open. */
bool upkeep_admit(struct worker *, const struct mg_upkeep *);
bool upkeep_retire(struct worker *, const struct mg_upkeep *);
bool upkeep_advance(struct worker *, const struct mg_upkeep *);

/* The bytes in the database's pages. */
bool upkeep_size(struct worker *, int64_t *out);
