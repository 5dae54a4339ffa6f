/* worker/run/script.h: a caller's request: MG_OP_SQL, and MG_OP_PREPARE. */
#pragma once
#include "worker/worker.h"

bool script_run(struct worker *);
/* Its result is the number of values that the statement takes, in decimal. */
bool script_prepare(struct worker *);
