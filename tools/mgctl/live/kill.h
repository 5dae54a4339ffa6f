/* tools/mgctl/live/kill.h: stopping queries, and finding out what became of them.
 * With a directory: poison each block, tell mgd, and if mgd stays silent kill the workers. */
#pragma once
#include "tools/mgctl/live/source.h"

/* Takes rows of the source's last listing, and prints nothing. Returns the rows of "kill --json",
 * each with a sentence under "summary". Leaves EXIT_FAILED in the source if one may still run. */
json_t *kill_queries(struct source *, const json_t *rows);
