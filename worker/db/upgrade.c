#include "worker/db/upgrade.h"

#include "protocol/system/fault.h"
#include "worker/db/connection.h"
#include "worker/db/disk.h"
#include "worker/db/indexes.h"
#include "worker/db/markers.h"
#include "worker/db/needs.h"
#include "worker/db/sql.h"
#include "worker/db/strict.h"
#include "worker/db/tables.h"
#include "worker/job.h"
#include "worker/run/transaction.h"

static bool
computes_values(struct worker *worker, bool *out)
{
	return indexes_any_computed(worker, out) && (*out || strict_any_virtual(worker, out));
}

/* A schema without a header is taken over even if it needs no change, or each worker would have to
 * search it again. */
bool
upgrade_look(struct worker *worker)
{
	struct markers markers;
	int64_t foreign = 0;

	if (!markers_peek(worker, &markers) ||
	    (markers.missing &&
		!sql_integer(worker, "SELECT 1 FROM main.sqlite_schema LIMIT 1", &foreign)))
		return false;
	worker->outdated = foreign || worker->guard.shadow_triggers ||
	    (!markers.missing && markers.sqlite_version != SQLITE_VERSION_NUMBER) ||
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
	bool old, needed, computes = false, ok;
	int version;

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
	if (!needs_strings(worker, NULL, &needed) ||
	    ((old || markers.missing) && !computes_values(worker, &computes)))
		return false;
	if (old || markers.missing)
		version = computes ? 0 : SQLITE_VERSION_NUMBER;
	else
		version = markers.sqlite_version;
	ok = markers_open(worker, &markers);
	markers.sqlite_version = version;
	markers.needs_strings = needed;
	ok = ok && markers_write_header(worker, &markers);
	markers_close(&markers);
	return ok;
}

static bool
note_version(struct worker *worker)
{
	struct markers markers;
	bool ok = markers_open(worker, &markers);

	markers.sqlite_version = SQLITE_VERSION_NUMBER;
	ok = ok && markers_write_header(worker, &markers);
	markers_close(&markers);
	return ok;
}

/* The tenant's expressions run here, so max_memory holds even where the other limits are lifted. */
bool
upgrade_mend(struct worker *worker, bool (*begin)(struct worker *), json_t *warnings)
{
	json_t *tables = json_array(), *indexes = json_array();
	struct markers markers;
	bool ok = markers_peek(worker, &markers);
	int64_t heap_limit = sqlite3_hard_heap_limit64(worker->open.max_memory);

	if (ok && (warnings != NULL || markers.sqlite_version != SQLITE_VERSION_NUMBER))
		ok = strict_find_unreadable(worker, tables) &&
		    indexes_find_stale(worker, warnings != NULL, indexes);
	sqlite3_hard_heap_limit64(heap_limit);
	ok = ok && begin(worker);
	heap_limit = sqlite3_hard_heap_limit64(worker->open.max_memory);
	ok = ok && strict_relax(worker, tables, warnings) &&
	    indexes_rebuild(worker, indexes, warnings);
	sqlite3_hard_heap_limit64(heap_limit);
	worker->outdated |= json_array_size(indexes) > 0;
	json_decref(tables);
	json_decref(indexes);
	return ok && note_version(worker);
}

/* With the turn taken first, only one worker reads the rows. */
static bool
commit(struct worker *worker)
{
	struct markers markers;

	if (!turn_take(worker, false) || !sql_refresh_schema(worker) ||
	    !upgrade_mend(worker, transaction_begin_unrecorded, NULL) ||
	    !markers_peek(worker, &markers))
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
	if (worker->stopped && worker->turn.held)
		disk_ask_for_checkpoint(worker);
	connection_close(worker);
	return ok && connection_open(worker);
}
