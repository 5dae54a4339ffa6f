/* worker/run/reconcile.h: MG_OP_RECONCILE, which finds out what a lost commit did.
 * A writer that died at its sync leaves frames in the WAL that no reader sees, but that the next
 * recovery would bring back. Only another commit, written over them, makes "absent" final. So the
 * markers are read after a commit of our own, which must really change a page. */
#pragma once
#include "worker/worker.h"

bool reconcile_run(struct worker *);
