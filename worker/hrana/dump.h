/* worker/hrana/dump.h: MG_OP_DUMP: one snapshot of the database as SQL, in the form of
 * "sqlite3 .dump", which both that shell and mgctl load. Mudguard's own tables are left out. */
#pragma once
#include "worker/worker.h"

bool dump_run(struct worker *);
