#include "supervisor/store/receipts/history/expire.h"

#include <sys/param.h>

#include "shm/clock.h"

#define MOST_VISITED_AT_ONCE 32768
#define REVISIT_NS (3600 * MG_NS_PER_S) /* the old outcomes that were passed over */
/* A quota of another kind than commits has this part of the size limit, and room for at least so
 * many. */
#define LESSER_SHARE 16
#define LESSER_LEAST 16384

struct pass {
	struct history *history;
	const struct expiry *expiry;
	sqlite3_stmt *oldest, *delete, *uncount;
	int64_t visited, expired;
	struct mg_error *error;
};

struct quota {
	struct mg_id tenant;
	enum quota_kind kind;
	int64_t surplus;
	int64_t ahead_ms; /* the latest date among the ids that were passed over for their date */
};

static enum quota_kind
kind_of(const struct receipt_record *record)
{
	if (mg_status_committed(&record->status))
		return QUOTA_COMMITS;
	return receipt_is_pre_cancel(record) ? QUOTA_PRE_CANCELS : QUOTA_OTHERS;
}

void
quota_bind(sqlite3_stmt *statement, const struct receipt_record *record)
{
	sqlite3_bind_blob(statement, 1, &record->tenant, sizeof record->tenant, SQLITE_TRANSIENT);
	sqlite3_bind_int(statement, 2, kind_of(record));
}

/* Stamps never decrease, so after the clock was once far ahead they no longer tell an outcome's
 * age. Then its own time decides: it is old if the clock has not shown that time lately. */
static bool
older_than(const struct readings *clock, int64_t stamp, const struct receipt_record *record)
{
	int64_t far_ahead = clock->highest + (clock->highest - clock->lowest);

	return stamp < clock->lowest ||
	    (stamp > far_ahead && (record->time_us < clock->lowest || record->time_us > far_ahead));
}

/* A date from a client's clock that runs ahead must not make today's ids too old. */
static bool
drop(struct pass *pass, int64_t stamp, const struct receipt_record *record)
{
	int64_t date_ms = mg_id_date(&record->status.id);

	pass->expired++;
	sqlite3_bind_int64(pass->delete, 1, stamp);
	quota_bind(pass->uncount, record);
	sqlite3_bind_int64(pass->uncount, 3, MIN(date_ms, pass->expiry->recent.lowest / 1000));
	return history_run(pass->history, pass->delete, pass->error) &&
	    history_run(pass->history, pass->uncount, pass->error);
}

static bool
counts_against(const struct quota *quota, const struct receipt_record *record)
{
	return kind_of(record) == quota->kind && mg_id_equal(&record->tenant, &quota->tenant);
}

static bool
is_dated_ahead(const struct pass *pass, const struct receipt_record *record)
{
	return mg_id_date(&record->status.id) > pass->expiry->recent.lowest / 1000;
}

/* Such an id is never refused, and will be old within minutes: so the search waits for it. */
static bool
is_barely_ahead(const struct pass *pass, const struct receipt_record *record)
{
	int64_t made_ms = MIN(record->time_us, pass->expiry->recent.highest) / 1000;

	return is_dated_ahead(pass, record) &&
	    mg_id_date(&record->status.id) <= made_ms + FRESH_ID_MS;
}

/* Drops outcomes from *since on, until one is too young: all of them, or a quota's surplus. */
static bool
drop_oldest(struct pass *pass, const struct readings *clock, struct quota *quota, int64_t *since)
{
	int code = SQLITE_DONE;
	bool ok = true;

	sqlite3_bind_int64(pass->oldest, 1, *since);
	while (ok && pass->visited < MOST_VISITED_AT_ONCE &&
	    (quota == NULL || quota->surplus > 0) &&
	    (code = sqlite3_step(pass->oldest)) == SQLITE_ROW) {
		const uint8_t *bytes = sqlite3_column_blob(pass->oldest, 1);
		int64_t stamp = sqlite3_column_int64(pass->oldest, 0);
		struct receipt_record record;

		/* A damaged one may have been anybody's, and made at any time before its stamp. */
		if (!stored_receipt_decode(
			bytes, (size_t)sqlite3_column_bytes(pass->oldest, 1), &record))
			record = (struct receipt_record){ .status.id = mg_id_dated(stamp / 1000) };
		if (!older_than(clock, stamp, &record) ||
		    (quota != NULL && counts_against(quota, &record) &&
			is_barely_ahead(pass, &record)))
			break;
		pass->visited++;
		*since = MAX(*since, stamp + 1);
		if (quota != NULL ? !counts_against(quota, &record) : is_dated_ahead(pass, &record))
			continue;
		if (quota != NULL && is_dated_ahead(pass, &record)) {
			quota->ahead_ms = MAX(quota->ahead_ms, mg_id_date(&record.status.id));
			continue;
		}
		ok = drop(pass, stamp, &record);
		if (quota != NULL)
			quota->surplus--;
	}
	ok = ok &&
	    (code == SQLITE_ROW || code == SQLITE_DONE || history_fail(pass->history, pass->error));
	sqlite3_reset(pass->oldest);
	return ok;
}

static bool
expire_by_age(struct pass *pass)
{
	struct history *history = pass->history;

	if (mg_now_ns() - history->aged_from_ns >= REVISIT_NS) {
		history->aged = 0;
		history->aged_from_ns = mg_now_ns();
	}
	return drop_oldest(pass, &pass->expiry->retained, NULL, &history->aged) &&
	    (pass->expired == 0 ||
		(history_query(history, "UPDATE state SET since = max(since, ?)", &history->aged,
		     NULL, pass->error) &&
		    history_query(history, "DELETE FROM restores WHERE stamp < ?", &history->aged,
			NULL, pass->error)));
}

/* A quota's "since" is where its next search for a surplus begins. So the outcomes that a search
 * passed over for their date stay until they expire by age. */
static bool
expire_by_size(struct pass *pass, const struct mg_id *tenant, int64_t size_limit,
    struct mg_buffer *still_overfull)
{
	struct history *history = pass->history;
	int64_t room = size_limit / BYTES_PER_OUTCOME;
	sqlite3_stmt *overfull = NULL, *update = NULL;
	int code = SQLITE_DONE;
	bool ok = history_prepare(history,
		      "SELECT tenant, kind, count - iif(kind = 0, ?, ?) AS surplus, since, ahead_ms"
		      " FROM shelves WHERE surplus > 0 AND length(tenant) = 16"
		      " AND (?3 IS NULL OR tenant = ?3) ORDER BY surplus DESC",
		      &overfull, pass->error) &&
	    history_prepare(history,
		"UPDATE shelves SET since = ?3, ahead_ms = ?4 WHERE tenant = ?1 AND kind = ?2",
		&update, pass->error);

	if (ok) {
		sqlite3_bind_int64(overfull, 1, room);
		sqlite3_bind_int64(overfull, 2, MAX(room / LESSER_SHARE, LESSER_LEAST));
		sqlite3_bind_blob(overfull, 3, tenant, sizeof *tenant, SQLITE_STATIC);
	}
	while (ok && (code = sqlite3_step(overfull)) == SQLITE_ROW) {
		struct quota quota = { .kind = (enum quota_kind)sqlite3_column_int(overfull, 1),
			.surplus = sqlite3_column_int64(overfull, 2),
			.ahead_ms = sqlite3_column_int64(overfull, 4) };
		int64_t since = sqlite3_column_int64(overfull, 3);

		memcpy(&quota.tenant, sqlite3_column_blob(overfull, 0), sizeof quota.tenant);
		ok = drop_oldest(pass, &pass->expiry->recent, &quota, &since);
		sqlite3_bind_blob(update, 1, &quota.tenant, sizeof quota.tenant, SQLITE_TRANSIENT);
		sqlite3_bind_int(update, 2, quota.kind);
		sqlite3_bind_int64(update, 3, since);
		sqlite3_bind_int64(update, 4, quota.ahead_ms);
		ok = ok && history_run(history, update, pass->error);
		if (quota.surplus > 0 &&
		    quota.ahead_ms > MAX(pass->expiry->retained.lowest, 0) / 1000)
			mg_buffer_add(still_overfull, &quota.tenant, sizeof quota.tenant);
	}
	ok = ok && (code == SQLITE_DONE || history_fail(history, pass->error));
	sqlite3_finalize(overfull);
	sqlite3_finalize(update);
	return ok;
}

static bool
expire_by_lower_limits(struct pass *pass, struct mg_buffer *still_overfull)
{
	const struct mg_buffer *limits = &pass->expiry->lower_limits;
	struct tenant_size limit;

	for (size_t at = 0; at < limits->length; at += sizeof limit) {
		memcpy(&limit, limits->data + at, sizeof limit);
		if (!expire_by_size(pass, &limit.tenant, limit.bytes, still_overfull))
			return false;
	}
	return true;
}

static bool
list_sizes(struct pass *pass, struct mg_buffer *sizes)
{
	sqlite3_stmt *counts;
	int code;
	bool ok;

	if (!history_prepare(pass->history,
		"SELECT tenant, sum(count) FROM shelves WHERE length(tenant) = 16 GROUP BY 1",
		&counts, pass->error))
		return false;
	while ((code = sqlite3_step(counts)) == SQLITE_ROW) {
		struct tenant_size size = { .bytes = sqlite3_column_int64(counts, 1) *
			    BYTES_PER_OUTCOME };

		memcpy(&size.tenant, sqlite3_column_blob(counts, 0), sizeof size.tenant);
		mg_buffer_add(sizes, &size, sizeof size);
	}
	ok = code == SQLITE_DONE || history_fail(pass->history, pass->error);
	sqlite3_finalize(counts);
	return ok;
}

bool
history_expire(struct history *history, const struct expiry *expiry, struct expired *out,
    struct mg_error *error)
{
	struct pass pass = { .history = history, .expiry = expiry, .error = error };
	bool ok = history_prepare(history,
		      "SELECT stamp, receipt FROM outcomes WHERE stamp >= ? ORDER BY 1",
		      &pass.oldest, error) &&
	    history_prepare(history, "DELETE FROM outcomes WHERE stamp = ?", &pass.delete, error) &&
	    history_prepare(history,
		"INSERT INTO shelves VALUES (?1, ?2, 0, 0, ?3, 0) ON CONFLICT DO UPDATE SET"
		" count = max(count - 1, 0), forgotten_ms = max(forgotten_ms, ?3)",
		&pass.uncount, error) &&
	    expire_by_age(&pass) &&
	    expire_by_size(&pass, NULL, expiry->size_limit, &out->overfull) &&
	    expire_by_lower_limits(&pass, &out->overfull) && list_sizes(&pass, &out->sizes);

	sqlite3_finalize(pass.oldest);
	sqlite3_finalize(pass.delete);
	sqlite3_finalize(pass.uncount);
	out->count = pass.expired;
	out->more = pass.visited == MOST_VISITED_AT_ONCE;
	return ok;
}
