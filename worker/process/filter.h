/* worker/process/filter.h: the seccomp allow-list. The fork server installs it once, and every
 * worker inherits it, so it can name no process: it allows no signal at all. */
#pragma once
#include <sched.h>
#include <signal.h>

#include "protocol/api/error.h"

/* The only clone there is: a child of mgd's, which dies with it. */
#define FILTER_CLONE_FLAGS (CLONE_PARENT | SIGCHLD)

bool filter_install(struct mg_error *);
