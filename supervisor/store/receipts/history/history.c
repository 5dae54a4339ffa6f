#include "supervisor/store/receipts/history/history.h"

#include <endian.h>
#include <errno.h>
#include <sodium.h>
#include <unistd.h>

#include "protocol/system/fault.h"

#define BUSY_TIMEOUT_MS 1000
#define AS_TEXT(number) #number
#define NUMBER_TEXT(number) AS_TEXT(number)

static const char schema[] =
    "PRAGMA auto_vacuum = INCREMENTAL;"
    "PRAGMA journal_mode = WAL;"
    "BEGIN IMMEDIATE;"
    "CREATE TABLE state (secret BLOB, since INTEGER, moved INTEGER, sweep INTEGER);"
    "INSERT INTO state VALUES (randomblob(16), 0, 0, 0);"
    "CREATE TABLE outcomes (stamp INTEGER PRIMARY KEY, receipt BLOB);"
    "CREATE TABLE new_ids (hash INTEGER, stamp INTEGER, PRIMARY KEY (hash, stamp)) WITHOUT ROWID;"
    "CREATE TABLE old_ids (hash INTEGER, stamp INTEGER, PRIMARY KEY (hash, stamp)) WITHOUT ROWID;"
    "CREATE TABLE restores (tenant BLOB, stamp INTEGER, kept_epoch INTEGER,"
    " PRIMARY KEY (tenant, stamp)) WITHOUT ROWID;"
    "PRAGMA user_version = 1; COMMIT";

static const char upgrade[] =
    "BEGIN IMMEDIATE;"
    "CREATE TABLE shelves (tenant BLOB, kind INTEGER, count INTEGER DEFAULT 0,"
    " since INTEGER DEFAULT 0, forgotten_ms INTEGER DEFAULT 0, ahead_ms INTEGER DEFAULT 0,"
    " PRIMARY KEY (tenant, kind)) WITHOUT ROWID;"
    "CREATE INDEX pre_cancels ON outcomes (substr(receipt, 1, 32)) WHERE " IS_PRE_CANCEL ";"
    "CREATE INDEX forgotten ON shelves (forgotten_ms);"
    "INSERT INTO shelves (tenant, kind, forgotten_ms) SELECT zeroblob(16), 0, since / 1000"
    " FROM state;"
    "INSERT INTO shelves (tenant, kind, count) SELECT " QUOTA_OF_RECEIPT ", 1 FROM outcomes"
    " WHERE length(receipt) > 111 ON CONFLICT DO UPDATE SET count = count + 1;"
    "PRAGMA user_version = " NUMBER_TEXT(HISTORY_VERSION);

bool
history_damaged(struct history *history, const char *how, struct mg_error *error)
{
	history->damaged = true;
	return mg_fail(error, MG_QUERY_FAILED, HISTORY_PATH " is damaged: %s", how);
}

bool
history_fail(struct history *history, struct mg_error *error)
{
	int code = sqlite3_errcode(history->db);

	if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
		return history_damaged(history, sqlite3_errmsg(history->db), error);
	return mg_fail(error, code == SQLITE_FULL ? MG_STORAGE_LIMIT_EXCEEDED : MG_QUERY_FAILED,
	    "could not use " HISTORY_PATH ": %s", sqlite3_errmsg(history->db));
}

bool
history_exec(struct history *history, const char *sql, struct mg_error *error)
{
	return sqlite3_exec(history->db, sql, NULL, NULL, NULL) == SQLITE_OK ||
	    history_fail(history, error);
}

bool
history_prepare(
    struct history *history, const char *sql, sqlite3_stmt **out, struct mg_error *error)
{
	return sqlite3_prepare_v2(history->db, sql, -1, out, NULL) == SQLITE_OK ||
	    history_fail(history, error);
}

bool
history_run(struct history *history, sqlite3_stmt *statement, struct mg_error *error)
{
	bool ok = sqlite3_step(statement) == SQLITE_DONE || history_fail(history, error);

	sqlite3_reset(statement);
	return ok;
}

bool
history_query(struct history *history, const char *sql, const int64_t *parameters, int64_t *out,
    struct mg_error *error)
{
	MG_AUTO_STATEMENT *statement = NULL;
	int code;

	if (!history_prepare(history, sql, &statement, error))
		return false;
	for (int i = 0; parameters != NULL && i < sqlite3_bind_parameter_count(statement); i++)
		sqlite3_bind_int64(statement, i + 1, parameters[i]);
	while ((code = sqlite3_step(statement)) == SQLITE_ROW)
		for (int i = 0; out != NULL && i < sqlite3_column_count(statement); i++)
			out[i] = sqlite3_column_int64(statement, i);
	return code == SQLITE_DONE || history_fail(history, error);
}

void
history_close(struct history *history)
{
	sqlite3_finalize(history->by_hash);
	sqlite3_finalize(history->forgotten);
	sqlite3_finalize(history->forgotten_anywhere);
	sqlite3_close(history->db);
	history->by_hash = history->forgotten = history->forgotten_anywhere = NULL;
	history->db = NULL;
}

bool
history_attach(struct history *history, const char *path, bool create, struct mg_error *error)
{
	int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (create ? SQLITE_OPEN_CREATE : 0);

	if (sqlite3_open_v2(path, &history->db, flags, NULL) != SQLITE_OK)
		return history_fail(history, error);
	sqlite3_busy_timeout(history->db, BUSY_TIMEOUT_MS);
	return history_exec(history,
	    "PRAGMA synchronous = FULL; PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY;"
	    "PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = 16777216",
	    error);
}

/* The version is 0 in a file whose making was interrupted. */
static bool
read_version(struct history *history, int64_t *version, struct mg_error *error)
{
	return history_query(history, "PRAGMA user_version", NULL, version, error) &&
	    (*version <= HISTORY_VERSION ||
		mg_fail(error, MG_QUERY_FAILED,
		    HISTORY_PATH " has format version %lld, and this mgd reads only up to %d; "
				 "run the newer Mudguard that wrote it",
		    (long long)*version, HISTORY_VERSION));
}

bool
history_upgrade(struct history *history, struct mg_error *error)
{
	int64_t version = 0;

	if (!read_version(history, &version, error))
		return false;
	if (version == HISTORY_VERSION)
		return true;
	if (!history_exec(history, upgrade, error))
		return false;
	mg_fault("history-upgrade");
	return history_exec(history, "COMMIT", error);
}

static bool
read_secret(struct history *history, struct mg_error *error)
{
	MG_AUTO_STATEMENT *statement = NULL;
	int code =
	    sqlite3_prepare_v2(history->db, "SELECT secret FROM state", -1, &statement, NULL);
	bool ok = false;

	if (code == SQLITE_OK)
		code = sqlite3_step(statement);
	if (code != SQLITE_ROW && code != SQLITE_DONE) {
		history_fail(history, error);
	} else if (sqlite3_column_bytes(statement, 0) != sizeof history->secret) {
		history_damaged(history, "the key of its index is missing", error);
	} else {
		memcpy(history->secret, sqlite3_column_blob(statement, 0), sizeof history->secret);
		ok = true;
	}
	return ok;
}

/* Leaves a connection that is either ready or closed. */
static bool
finish_connecting(struct history *history, bool attached, struct mg_error *error)
{
	if (attached && read_secret(history, error))
		return true;
	history_close(history);
	return false;
}

bool
history_connect(struct history *history, struct mg_error *error)
{
	return history->db != NULL ||
	    finish_connecting(history, history_attach(history, HISTORY_PATH, false, error), error);
}

bool
history_create(struct history *history, const char *path, struct mg_error *error)
{
	int64_t version = 0;

	return history->db != NULL ||
	    finish_connecting(history,
		history_attach(history, path, true, error) &&
		    read_version(history, &version, error) &&
		    (version != 0 || history_exec(history, schema, error)) &&
		    history_upgrade(history, error),
		error);
}

bool
history_open(struct history *history, struct history_state *state, struct mg_error *error)
{
	int64_t version = 0;
	bool ok;

	*state = (struct history_state){ 0 };
	if (access(HISTORY_PATH, F_OK) == -1 && errno == ENOENT)
		return true;
	ok = history_attach(history, HISTORY_PATH, false, error) &&
	    read_version(history, &version, error);
	if (ok && version == 0) {
		history_close(history);
		return true;
	}
	return finish_connecting(history, ok, error) && history_state(history, state, error);
}

bool
history_state(struct history *history, struct history_state *state, struct mg_error *error)
{
	int64_t row[3] = { 0 };
	bool ok = history_connect(history, error) &&
	    history_query(history,
		"SELECT since, moved, max(moved, (SELECT ifnull(max(stamp), 0) FROM restores))"
		" FROM state",
		NULL, row, error);

	*state = (struct history_state){ .since = row[0], .moved = row[1], .last_stamp = row[2] };
	return ok;
}

bool
history_begin_reads(struct history *history, struct mg_error *error)
{
	return history_connect(history, error) && history_exec(history, "BEGIN", error);
}

void
history_end(struct history *history)
{
	if (history->db != NULL && !sqlite3_get_autocommit(history->db) &&
	    sqlite3_exec(history->db, "ROLLBACK", NULL, NULL, NULL) != SQLITE_OK)
		history_close(history);
}

int64_t
history_hash(const struct history *history, enum history_index index, const struct mg_id *id)
{
	uint64_t hash;

	crypto_shorthash_siphash24((uint8_t *)&hash, id->bytes, sizeof id->bytes, history->secret);
	hash = le64toh(hash) >> (64 - HISTORY_HASH_BITS);
	/* One key can have any number of outcomes. They must not slow the search for a query id. */
	return (int64_t)((hash & ~UINT64_C(1)) | (index == BY_KEY));
}
