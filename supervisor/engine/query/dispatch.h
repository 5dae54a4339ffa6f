/* supervisor/engine/query/dispatch.h: the conversation between a query and its worker. */
#pragma once
#include <signal.h>

#include "supervisor/engine/tenant/tenant.h"
#include "supervisor/process/worker.h"

/* Moves a starting query to the worker's block, and sends the job. */
void dispatch_run(struct query *, struct worker *);
/* The job to send for a query that has been given a worker. */
void dispatch_describe(struct query *, struct mg_job *);
/* A fed query becomes its worker's job. */
void dispatch_promote(struct query *);
/* Returns false if the worker had no right to say that. */
bool dispatch_message(struct worker *, struct mg_message *, struct mg_parcel *);
/* The query has ended by poison. Its worker has its grace to stop. */
void dispatch_abandon(struct query *);
/* The worker has been reaped. */
void dispatch_worker_gone(struct worker *, const siginfo_t *);
