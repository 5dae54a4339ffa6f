/* worker/process/stack.h: SQLite plans nested views, triggers and WITH clauses by recursion that
 * nothing bounds. This turns the crash that ends it into an error. */
#pragma once
#include "worker/worker.h"

/* In the fork server, for the workers that it will fork. */
bool stack_guard(struct worker *);
