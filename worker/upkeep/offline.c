/* Work on a database that no other process has open: an upload, which is not trusted, or one that
 * is about to be replaced. The connection is a plain one that needs no turn, and closing it folds
 * the WAL into the file. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/api/json.h"
#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"
#include "protocol/system/file.h"
#include "shm/clock.h"
#include "worker/db/connection.h"
#include "worker/db/markers.h"
#include "worker/db/needs.h"
#include "worker/db/shadows.h"
#include "worker/db/sql.h"
#include "worker/db/upgrade.h"
#include "worker/job.h"
#include "worker/upkeep/integrity.h"
#include "worker/upkeep/upkeep.h"

#define COPY_BYTES_PER_CHECK (1 << 20)
#define RESERVED(name) \
	"(lower(" name ") GLOB 'sqlite_mg_*' OR lower(" name ") GLOB '_mg_*'" \
	" OR lower(" name ") GLOB '_litestream_*')"
#define OWN_TABLES \
	"'sqlite_mg_state', 'sqlite_mg_keys', 'sqlite_mg_migrations', '_mg_state', '_mg_keys'," \
	" '_mg_migrations', 'sqlite_mg_lineage', '_litestream_seq', '_litestream_lock'"
/* "temp." keeps a table of the same name from standing in for the function. */
#define FOREIGN_KEYS \
	" FROM main.sqlite_schema AS s, temp.pragma_foreign_key_list(s.name, 'main') AS k" \
	" WHERE s.type = 'table'"

/* A journal ends with this if it names a super-journal. */
static const unsigned char journal_magic[] = { 0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7 };

/* Each query finds something for which a file is refused, and names it. */
struct screen {
	const char *sql;
	const char *before, *after;
};

static const struct screen reserved_objects = {
	"SELECT name FROM main.sqlite_schema WHERE (" RESERVED("name") " OR " RESERVED(
	    "tbl_name") ")"
			" AND NOT (tbl_name IN (" OWN_TABLES ") AND"
			" (type = 'table' AND rootpage > 0 OR type = 'index' AND sql IS NULL))"
			" UNION ALL SELECT s.name" FOREIGN_KEYS
			" AND (" RESERVED("s.name") " OR " RESERVED("k.\"table\"") ")",
	"the file's object ",
	" has or uses a name that starts with _mg_, sqlite_mg_ or _litestream_, which are reserved"
};

static const struct screen foreign_keys = {
	"SELECT s.name" FOREIGN_KEYS, "table ",
	" has foreign keys: give foreign_keys=on if the application enforced them, or else"
	" foreign_keys=off; SQLite's default is off, and switching them on wakes dormant cascades"
};

static bool
refuse(struct worker *worker, const char *why)
{
	return mg_fail(&worker->error, MG_INVALID_QUERY_OPTIONS, "%s", why);
}

static bool
copy_range(struct worker *worker, int from, off_t offset, off_t size, int to)
{
	for (ssize_t copied; size > 0; size -= copied) {
		size_t wanted = MIN(size, COPY_BYTES_PER_CHECK);

		if (!job_check(worker) || !job_spool_grow(worker, wanted))
			return false;
		if ((copied = copy_file_range(from, &offset, to, NULL, wanted, 0)) <= 0)
			return mg_fail_errno(&worker->error, "could not unpack the upload");
	}
	return true;
}

/* Whether such a transaction committed depends on a file that is not here. */
static bool
names_super_journal(int fd, off_t end)
{
	unsigned char tail[sizeof journal_magic];

	return pread(fd, tail, sizeof tail, end - (off_t)sizeof tail) == sizeof tail &&
	    memcmp(tail, journal_magic, sizeof tail) == 0;
}

/* Moves the end of the upload to the side file that it was. */
static bool
split(struct worker *worker, int fd, off_t size, const struct mg_upkeep *upkeep)
{
	int64_t side_size = MAX(upkeep->wal_size, upkeep->journal_size);
	MG_AUTO_FD side = -1;

	if (side_size > size || (upkeep->wal_size > 0 && upkeep->journal_size > 0))
		return refuse(worker, "give wal_size or journal_size, and no more than was sent");
	if (upkeep->refuse_empty && size == side_size)
		return refuse(worker, "the file is empty");
	if (side_size == 0)
		return true;
	if (upkeep->journal_size > 0 && names_super_journal(fd, size))
		return refuse(worker,
		    "the file's journal is of an unfinished transaction over several databases;"
		    " open the file once with sqlite3 where it lies");
	side = open(upkeep->wal_size > 0 ? MG_FILE_DATABASE "-wal" : MG_FILE_DATABASE "-journal",
	    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (side == -1)
		return mg_fail_errno(&worker->error, "could not unpack the upload");
	return copy_range(worker, fd, size - side_size, side_size, side) &&
	    (ftruncate(fd, size - side_size) == 0 ||
		mg_fail_errno(&worker->error, "could not unpack the upload"));
}

static bool
open_plain(struct worker *worker)
{
	int result = sqlite3_open_v2(MG_FILE_DATABASE, &worker->db, SQLITE_OPEN_READWRITE, NULL);

	if (result != SQLITE_OK)
		return sql_fail(worker, worker->db, result);
	connection_watch(worker, worker->db);
	sql_keep_digits(worker);
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
	return sql_exec(worker, "PRAGMA cell_size_check = ON") && shadows_read_schema(worker);
}

static bool
begin(struct worker *worker)
{
	return sql_exec(worker, "BEGIN IMMEDIATE") && upgrade_convert(worker, false);
}

/* Reads the last epoch. With a time of a restore, it notes that, and raises the epoch to it if the
 * clock is behind. */
static bool
visit_epoch(struct worker *worker, uint64_t restored, uint64_t *out)
{
	struct markers markers = { 0 };
	bool ok = begin(worker) && markers_open(worker, &markers);

	if (restored > (uint64_t)mg_unix_us())
		markers.epoch = MAX(markers.epoch, restored);
	*out = markers.epoch;
	markers.restored = restored;
	ok = ok && (restored == 0 || markers_write_header(worker, &markers));
	markers_close(&markers);
	return ok && sql_exec(worker, restored != 0 ? "COMMIT" : "ROLLBACK");
}

static bool
pass(struct worker *worker, const struct screen *screen)
{
	MG_AUTO_STATEMENT *query = sql_prepare(worker, screen->sql);
	enum sql_step state = query != NULL ? sql_step(worker, query) : SQL_FAILED;

	if (state == SQL_ROW)
		mg_fail(&worker->error, MG_INVALID_QUERY_OPTIONS, "%s%.300s%s", screen->before,
		    (const char *)sqlite3_column_text(query, 0), screen->after);
	return state == SQL_DONE;
}

/* SQLite reads the missing part of a last page as zeros, and says nothing. */
static bool
check_whole(struct worker *worker, int fd, int64_t *size)
{
	return upkeep_size(worker, size) &&
	    (lseek(fd, 0, SEEK_END) >= *size || refuse(worker, "the file is cut short"));
}

/* Rows that break a CHECK are the application's affair, and so is a full-text or R*Tree index that
 * does not match its rows. Without their modules, only the tables beneath those are checked.
 * A stale index is built again later. */
static bool
check_sound(struct worker *worker, json_t *warnings)
{
	json_auto_t *damage = json_array();
	bool ok = (damage != NULL || job_fail_memory(worker)) &&
	    sql_exec(worker, "PRAGMA ignore_check_constraints = ON") &&
	    integrity_check(worker, &(struct integrity){ damage, warnings, warnings, NULL });

	if (ok && json_array_size(damage) > 0)
		ok = mg_fail(&worker->error, MG_INVALID_QUERY_OPTIONS, "the file is damaged: %s",
		    json_string_value(json_array_get(damage, 0)));
	return ok;
}

/* The first read rolls back a hot journal, and the change of mode folds in a WAL. */
static bool
inspect(struct worker *worker, int fd, const struct mg_upkeep *upkeep,
    struct mg_upkeep_facts *facts, json_t *warnings)
{
	return open_plain(worker) && sqlite3_drop_modules(worker->db, NULL) == SQLITE_OK &&
	    sql_exec(worker, "PRAGMA synchronous = OFF") &&
	    sql_exec(worker, "PRAGMA journal_mode = DELETE") &&
	    check_whole(worker, fd, &facts->size) && pass(worker, &reserved_objects) &&
	    (!upkeep->refuse_foreign_keys || pass(worker, &foreign_keys)) &&
	    check_sound(worker, warnings);
}

/* A running tenant's max_db_size leaves these out too. */
static bool
discount_bookkeeping(struct worker *worker, const struct markers *markers, int64_t *size)
{
	int64_t page_size;

	if (!sql_integer(worker, "PRAGMA page_size", &page_size))
		return false;
	*size -= roundup(MARKERS_BYTES + MIN(MAX(markers->key_bytes, 0), *size), page_size);
	return true;
}

static bool
begin_for_new_tenant(struct worker *worker)
{
	return sql_exec(worker, "BEGIN IMMEDIATE") && upgrade_convert(worker, true);
}

/* The file is synced once, afterwards. An empty one gets no table. */
static bool
take_over(struct worker *worker, const struct mg_upkeep *upkeep, struct mg_upkeep_facts *facts,
    json_t *warnings)
{
	struct markers before, markers;
	bool strings;

	connection_close(worker);
	if (!open_plain(worker) || !sql_exec(worker, "PRAGMA synchronous = OFF") ||
	    !needs_missing(worker, warnings) || !needs_strings(worker, warnings, &strings) ||
	    !upgrade_look(worker) || !markers_peek(worker, &before) ||
	    !upgrade_mend(worker, upkeep->new_tenant ? begin_for_new_tenant : begin, warnings) ||
	    !markers_peek(worker, &markers) ||
	    !sql_exec(
		worker, worker->outdated || markers.epoch > 0 || strings ? "COMMIT" : "ROLLBACK"))
		return false;
	facts->last_epoch = markers.epoch;
	facts->needs_strings = markers.needs_strings;
	return (markers.epoch < INT64_MAX || refuse(worker, "the file's last epoch is absurd")) &&
	    ((before.missing && markers.epoch == 0) ||
		discount_bookkeeping(worker, &markers, &facts->size)) &&
	    sql_exec(worker, "PRAGMA journal_mode = WAL");
}

static bool
return_admitted(struct worker *worker, const struct mg_upkeep_facts *facts, const json_t *warnings)
{
	char *text = mg_json_dump(warnings, 0);
	MG_AUTO_BUFFER result = { 0 };
	bool ok = text != NULL && mg_buffer_add(&result, facts, sizeof *facts) &&
		mg_buffer_puts(&result, text)
	    ? job_return(worker, result.data, result.length)
	    : job_fail_memory(worker);

	free(text);
	return ok;
}

/* What SQLite finds wrong with an upload is the sender's fault, not the server's. */
static void
blame_file(struct worker *worker)
{
	struct mg_error cause = worker->error;

	if (cause.code == MG_QUERY_FAILED || cause.code == MG_SQL_ERROR)
		mg_fail(&worker->error, MG_INVALID_QUERY_OPTIONS, "the file cannot be used: %s",
		    cause.message);
}

bool
upkeep_admit(struct worker *worker, const struct mg_upkeep *upkeep)
{
	/* Closing it would drop SQLite's locks, so it outlives the connection. */
	int fd = open(MG_FILE_DATABASE, O_RDWR | O_CLOEXEC);
	struct mg_upkeep_facts facts = { 0 };
	json_auto_t *warnings = NULL;
	bool ok;

	if (fd == -1)
		return mg_fail_errno(&worker->error, "could not open the upload");
	mg_fault("admit-before-check");
	warnings = json_array();
	ok = split(worker, fd, lseek(fd, 0, SEEK_END), upkeep);
	if (ok &&
	    !(ok = inspect(worker, fd, upkeep, &facts, warnings) &&
		    take_over(worker, upkeep, &facts, warnings)))
		blame_file(worker);
	connection_close(worker);
	if (ok && fsync(fd) == -1)
		ok = mg_fail_errno(&worker->error, "could not sync the upload");
	close(fd);
	return ok && return_admitted(worker, &facts, warnings);
}

/* Damage is the usual reason for a restore, so it must not stand in the way of one. */
bool
upkeep_retire(struct worker *worker, const struct mg_upkeep *upkeep)
{
	struct mg_upkeep_facts facts = { 0 };

	(void)upkeep;
	/* SQLite would remove the WAL of one that is emptied. */
	if (mg_database_is_lost(".") || !open_plain(worker) ||
	    !visit_epoch(worker, 0, &facts.last_epoch) || facts.last_epoch >= INT64_MAX)
		facts.last_epoch = 0;
	connection_close(worker);
	worker->error.code = MG_OK;
	return job_check(worker) && job_return(worker, &facts, sizeof facts);
}

bool
upkeep_advance(struct worker *worker, const struct mg_upkeep *upkeep)
{
	struct mg_upkeep_facts facts = { 0 };
	struct markers markers;
	bool ok = open_plain(worker) && visit_epoch(worker, upkeep->epoch, &facts.last_epoch) &&
	    upkeep_size(worker, &facts.size) && markers_peek(worker, &markers) &&
	    (markers.missing || discount_bookkeeping(worker, &markers, &facts.size));

	connection_close(worker);
	return ok && job_return(worker, &facts, sizeof facts);
}
