/* worker/upkeep/integrity.h: SQLite's integrity check, with its findings told apart. It also
 * complains of things that plain SQL can store, and a backup that has those must still restore. */
#pragma once
#include <jansson.h>

#include "worker/worker.h"

/* Arrays of findings, which may be one and the same. */
struct integrity {
	json_t *damage; /* to the file's structure */
	json_t *broken; /* a constraint disagrees with the rows */
	json_t *odd; /* a value is not of its column's type, or cannot be computed */
	json_t *stale; /* what worker/db/upgrade.h mends */
};

bool integrity_check(struct worker *, const struct integrity *);
