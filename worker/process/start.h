/* worker/process/start.h: from a child of the fork server to a worker that awaits its first job. */
#pragma once
#include "worker/worker.h"

/* Enters the tenant that mgd names. If it is to be a template, this returns in each worker that it
 * forks. A worker that must run no SQL is left spent, with the error set. */
void start_worker(struct worker *);
