/* worker/process/probe.h: in the test builds only, the SQL function mg_probe(WHAT[, ARGUMENT]). It
 * makes the worker try something that the sandbox must refuse, and returns "allowed" or the name
 * of the errno. mg_probe('pid') tells which worker ran it. */
#pragma once
#include "worker/worker.h"

#ifdef MG_FAULT_POINTS
int probe_register(struct worker *);
#else
static inline int
probe_register(struct worker *worker)
{
	(void)worker;
	return SQLITE_OK;
}
#endif
