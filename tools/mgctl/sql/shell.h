/* tools/mgctl/sql/shell.h: SQL typed on a terminal, run on one session. */
#pragma once
#include "tools/mgctl/sql/runner.h"

/* Runs until .quit or the end of input. Returns the exit code. */
int shell_run(struct runner *, const char *tenant);
