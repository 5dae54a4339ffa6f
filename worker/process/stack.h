/* worker/process/stack.h: SQLite plans nested views, triggers and WITH clauses by recursion that
 * nothing bounds. This turns the crash that ends it into an error. */
#pragma once
#include "worker/worker.h"

/* In the fork server, for that worker-to-be. */
bool stack_guard(struct worker *);
