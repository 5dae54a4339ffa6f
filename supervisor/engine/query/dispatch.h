/* supervisor/engine/query/dispatch.h: the conversation between a query and its worker. */
#pragma once
#include <signal.h>

#include "supervisor/engine/tenant/tenant.h"
#include "supervisor/process/worker.h"

/* Moves a starting query to the worker's block, and sends the job. */
void dispatch_run(struct query *, struct worker *);
/* Returns false if the worker had no right to say that. */
bool dispatch_message(struct worker *, struct mg_message *, struct mg_parcel *);
/* The query has ended by poison. Its worker has its grace to stop. */
void dispatch_abandon(struct query *);
/* The worker has been reaped. */
void dispatch_worker_gone(struct worker *, const siginfo_t *);
