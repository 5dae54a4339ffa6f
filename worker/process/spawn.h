/* worker/process/spawn.h: forking at mgd's request, as the fork server and templates do. */
#pragma once
#include "worker/worker.h"

/* Makes this process, and each child of spawn_children(), die with mgd. */
void spawn_tie_to(pid_t supervisor);
/* Forks for each SPAWN on the worker's socket, and exits when that closes. It returns only in a
 * child, which then has its own socket and block. The function, if any, is called before each fork.
 */
void spawn_children(struct worker *, void (*before)(void));
