#include "worker/run/reconcile.h"

#include "protocol/system/fault.h"
#include "worker/db/markers.h"
#include "worker/job.h"
#include "worker/run/transaction.h"

static bool
change_nonce(struct worker *worker)
{
	struct markers markers;
	bool ok = markers_open(worker, &markers);

	sqlite3_randomness(sizeof markers.nonce, &markers.nonce);
	ok = ok && markers_write_header(worker, &markers);
	markers_close(&markers);
	return ok;
}

static bool
return_markers(struct worker *worker)
{
	struct mg_marker found[MG_MARKERS];

	return markers_read(worker, found) && job_return(worker, found, sizeof found);
}

bool
reconcile_run(struct worker *worker)
{
	if (!transaction_begin_unrecorded(worker))
		return false;
	if (mg_fault("reconcile-before-write"))
		return mg_fail(&worker->error, MG_QUERY_FAILED, "disk I/O error");
	if (!change_nonce(worker) || !transaction_commit_unrecorded(worker))
		return false;
	mg_fault("reconcile-after-write");
	return transaction_begin_unrecorded(worker) && return_markers(worker);
}
