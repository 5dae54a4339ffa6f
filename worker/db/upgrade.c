#include "worker/db/upgrade.h"

#include "protocol/system/fault.h"
#include "worker/db/connection.h"
#include "worker/db/markers.h"
#include "worker/db/needs.h"
#include "worker/db/sql.h"
#include "worker/db/tables.h"
#include "worker/job.h"
#include "worker/run/transaction.h"

bool
upgrade_look(struct worker *worker)
{
	struct markers markers;
	bool quotes = false;

	if (!markers_peek(worker, &markers) ||
	    (markers.missing && !needs_any_quotes(worker, &quotes)))
		return false;
	worker->outdated = quotes || worker->guard.shadow_triggers ||
	    tables_have_old_names(worker) ||
	    (markers.needs_strings && worker->open.strings_undecided);
	return true;
}

/* Stored after its triggers, a virtual table is read without complaint, and they still fire. */
static bool
move_virtual_tables_last(struct worker *worker)
{
	return tables_edit_schema(worker,
	    "UPDATE main.sqlite_schema SET rowid = rowid + (SELECT max(rowid) FROM main.sqlite_schema)"
	    " WHERE type = 'table' AND rootpage = 0");
}

bool
upgrade_convert(struct worker *worker, bool foreign)
{
	struct markers markers;
	bool old, needed, ok;

	if (!sql_refresh_schema(worker) ||
	    (worker->guard.shadow_triggers && !move_virtual_tables_last(worker)))
		return false;
	if ((old = tables_have_old_names(worker)) && !tables_rename(worker))
		return false;
	ok = markers_open(worker, &markers);
	markers_close(&markers);
	if (!ok ||
	    !(foreign || old || markers.missing ||
		(markers.needs_strings && worker->open.strings_undecided)))
		return ok;
	if (!needs_strings(worker, NULL, &needed))
		return false;
	ok = markers_open(worker, &markers);
	markers.needs_strings = needed;
	ok = ok && markers_write_header(worker, &markers);
	markers_close(&markers);
	return ok;
}

static bool
commit(struct worker *worker)
{
	struct markers markers;

	if (!transaction_begin_unrecorded(worker) || !markers_peek(worker, &markers))
		return false;
	mg_fault("upgrade-before-commit");
	if (!transaction_commit_unrecorded(worker))
		return false;
	mg_fault("upgrade-after-commit");
	if (markers.needs_strings && worker->open.strings_undecided)
		worker->open.double_quoted_strings = worker->reply.done.report.needs_strings = true;
	worker->open.strings_undecided = false;
	turn_release(worker);
	return true;
}

/* Another worker may have done it since this one opened the database. The tenant gets a new
 * connection, on which nothing was planned without the authorizer. */
bool
upgrade_run(struct worker *worker)
{
	bool ok;

	if (!worker->outdated)
		return true;
	if (!sql_refresh_schema(worker) || !upgrade_look(worker))
		return false;
	if (!worker->outdated)
		return true;
	ok = commit(worker);
	connection_close(worker);
	return ok && connection_open(worker);
}
