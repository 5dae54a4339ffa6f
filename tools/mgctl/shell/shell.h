/* tools/mgctl/shell/shell.h: SQL typed on a terminal, run on one session. */
#pragma once
#include "tools/mgctl/sql/runner.h"

/* Runs until .quit or the end of input; or, if a dot command is given, only that. Returns the exit
 * code. */
int shell_run(struct runner *, const char *tenant, const char *command);
