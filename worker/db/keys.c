#include "worker/db/keys.h"

#include <sys/mman.h>

#include "shm/clock.h"
#include "worker/db/sql.h"
#include "worker/db/tables.h"
#include "worker/job.h"

/* A day at a hundred keyed writes a second fits. */
#define MOST_KEYS INT64_C(10000000)
#define MOST_BYTES (INT64_C(4) << 30)

/* About what a key takes in the table and its index. */
#define ROW_BYTES "128 + 2 * length(key) + length(result)"

/* Keys expire in the order of their ids, unless the clock or idempotency_retention was changed,
 * so pruning needs no index. Each new key drops several old ones, and any backlog drains. */
static const char create_sql[] =
    "CREATE TABLE main.sqlite_mg_keys(id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, "
    "expires_at_ms INTEGER NOT NULL, binding BLOB NOT NULL, query_id BLOB NOT NULL, "
    "epoch INTEGER NOT NULL, statement_index INTEGER NOT NULL, result BLOB NOT NULL)";
static const char find_sql[] =
    "SELECT expires_at_ms, binding, query_id, epoch, statement_index, result "
    "FROM main.sqlite_mg_keys WHERE key = ?1 AND expires_at_ms > ?2";
static const char prune_sql[] =
    "DELETE FROM main.sqlite_mg_keys WHERE expires_at_ms <= ?2 AND id IN ("
    "SELECT id FROM (SELECT id FROM main.sqlite_mg_keys ORDER BY id LIMIT 16) "
    "UNION ALL SELECT id FROM main.sqlite_mg_keys WHERE key = ?1) RETURNING " ROW_BYTES;
static const char insert_sql[] =
    "INSERT INTO main.sqlite_mg_keys VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7) RETURNING " ROW_BYTES;

enum found_column {
	FOUND_EXPIRY,
	FOUND_BINDING,
	FOUND_QUERY_ID,
	FOUND_EPOCH,
	FOUND_INDEX,
	FOUND_RESULT
};

static sqlite3_stmt *
prepare_keyed(struct worker *worker, const char *sql, int64_t time_ms)
{
	sqlite3_stmt *statement = sql_prepare(worker, sql);
	const struct mg_value *key = &worker->key.text;

	if (statement != NULL) {
		sqlite3_bind_blob64(statement, 1, key->bytes, key->length, SQLITE_STATIC);
		sqlite3_bind_int64(statement, 2, time_ms);
	}
	return statement;
}

static struct mg_id
column_id(sqlite3_stmt *row, int column)
{
	const void *bytes = sqlite3_column_blob(row, column);
	struct mg_id id = { 0 };

	if (bytes != NULL && sqlite3_column_bytes(row, column) == sizeof id)
		memcpy(&id, bytes, sizeof id);
	return id;
}

/* A keyed request has one commit, at its last statement, so that index gives the whole receipt. */
static bool
answer_from(struct worker *worker, sqlite3_stmt *row)
{
	uint64_t epoch = (uint64_t)sqlite3_column_int64(row, FOUND_EPOCH);
	struct mg_id binding = column_id(row, FOUND_BINDING);
	uint32_t index = (uint32_t)sqlite3_column_int64(row, FOUND_INDEX);
	const void *result = sqlite3_column_blob(row, FOUND_RESULT);
	struct markers markers;

	if (!mg_id_equal(&binding, &worker->key.binding))
		return mg_fail(&worker->error, MG_IDEMPOTENCY_KEY_REUSE_MISMATCH,
		    "the idempotency key was already used with other SQL or other parameters");
	if (result == NULL)
		return job_fail_memory(worker);
	if (!job_return(worker, result, (size_t)sqlite3_column_bytes(row, FOUND_RESULT)) ||
	    !markers_peek(worker, &markers))
		return false;
	worker->reply.done.replay = (struct mg_replay){ column_id(row, FOUND_QUERY_ID),
		sqlite3_column_int64(row, FOUND_EXPIRY), true, markers.epoch != epoch };
	worker->reply.done.receipt = (struct mg_receipt){ .epoch = epoch,
		.committed_statements = 1,
		.first_commit_index = index,
		.last_commit_index = index,
		.completed_statements = index + 1,
		.statement_index = index };
	return true;
}

bool
keys_replay(struct worker *worker, bool *replayed)
{
	sqlite3_stmt *row;
	enum sql_step found;
	bool exists, ok;

	*replayed = false;
	if (!sql_has_table(worker, "sqlite_mg_keys", &exists))
		return false;
	if (!exists)
		return true;
	if ((row = prepare_keyed(worker, find_sql, worker->job.expired_ms)) == NULL)
		return false;
	found = sql_step(worker, row);
	*replayed = found == SQL_ROW;
	ok = found == SQL_DONE || (found == SQL_ROW && answer_from(worker, row));
	sqlite3_finalize(row);
	return ok;
}

/* Runs a statement that returns the size of each row that it adds (sign 1) or drops (sign -1). */
static bool
count_rows(struct worker *worker, sqlite3_stmt *statement, struct markers *markers, int sign)
{
	enum sql_step state = SQL_FAILED;

	while (statement != NULL && (state = sql_step(worker, statement)) == SQL_ROW) {
		markers->key_count += sign;
		markers->key_bytes += sign * sqlite3_column_int64(statement, 0);
	}
	sqlite3_finalize(statement);
	return state == SQL_DONE;
}

static bool
insert(struct worker *worker, struct markers *markers, const struct mg_receipt *receipt,
    const void *result, size_t length)
{
	sqlite3_stmt *row =
	    prepare_keyed(worker, insert_sql, worker->reply.done.replay.expires_at_ms);

	if (row == NULL)
		return false;
	sqlite3_bind_blob(row, 3, &worker->key.binding, sizeof(struct mg_id), SQLITE_STATIC);
	sqlite3_bind_blob(row, 4, &worker->job.query_id, sizeof(struct mg_id), SQLITE_STATIC);
	sqlite3_bind_int64(row, 5, (int64_t)receipt->epoch);
	sqlite3_bind_int64(row, 6, receipt->statement_index);
	sqlite3_bind_blob64(row, 7, result, length, SQLITE_STATIC);
	return count_rows(worker, row, markers, 1);
}

static bool
insert_with_result(struct worker *worker, struct markers *markers, const struct mg_receipt *receipt)
{
	const struct worker_reply *reply = &worker->reply;
	size_t size = reply->done.result_size;
	void *mapped;
	bool ok;

	if (!reply->in_file)
		return insert(worker, markers, receipt, reply->bytes.data, reply->bytes.length);
	if ((mapped = mmap(NULL, size, PROT_READ, MAP_SHARED, reply->fd, 0)) == MAP_FAILED)
		return mg_fail_errno(&worker->error, "could not read the result back");
	ok = insert(worker, markers, receipt, mapped, size);
	munmap(mapped, size);
	return ok;
}

bool
keys_record(struct worker *worker, struct markers *markers, const struct mg_receipt *receipt)
{
	int64_t now = mg_now_ns() / MG_NS_PER_MS + worker->job.unix_offset_ms;
	int64_t lifetime = worker->job.key_lifetime_ms > 0 ? worker->job.key_lifetime_ms
							   : worker->open.idempotency_retention_ms;

	worker->reply.done.replay = (struct mg_replay){ .original_id = worker->job.query_id,
		.expires_at_ms = now + lifetime };
	if (!tables_create(worker, "sqlite_mg_keys", create_sql) ||
	    !count_rows(
		worker, prepare_keyed(worker, prune_sql, worker->job.expired_ms), markers, -1))
		return false;
	/* A refusal rolls back, so after any pruning it would keep the table full for ever. */
	if (sqlite3_changes64(worker->db) == 0 &&
	    (markers->key_count >= MOST_KEYS || markers->key_bytes >= MOST_BYTES))
		return mg_fail(&worker->error, MG_IDEMPOTENCY_STORE_FULL,
		    "the tenant has as many idempotency keys as it may; retry when some have expired, "
		    "or lower idempotency_retention");
	return insert_with_result(worker, markers, receipt);
}
