#include "supervisor/store/receipts/history/salvage.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/system/file.h"
#include "shm/clock.h"
#include "supervisor/store/receipts/history/write.h"

#define NEW_PATH HISTORY_PATH ".new"
#define DAMAGED_PATH HISTORY_PATH DAMAGED_SUFFIX
/* Also bounds how long a reader beside a running mgd keeps its WAL from being emptied. */
#define OUTCOMES_PER_STEP 8192

struct verifying {
	struct history *history;
	struct mg_error *error;
	int64_t count;
	bool ok;
};

static bool
verify_outcome(void *arg, int64_t stamp, const struct receipt_record *record)
{
	struct verifying *v = arg;
	struct receipt_search search = { .scope = { record->status.id, record->tenant } };

	(void)stamp;
	v->ok = history_find(v->history, &search, v->error) &&
	    (search.match != MATCH_NONE ||
		history_damaged(v->history, "its index lacks an outcome", v->error));
	return v->ok && ++v->count % OUTCOMES_PER_STEP != 0;
}

bool
history_verify(struct history *history, int64_t *outcomes, struct mg_error *error)
{
	struct verifying v = { .history = history, .error = error, .ok = true };
	struct history_walk walk = { .before = INT64_MAX, .visit = verify_outcome, .arg = &v };
	int64_t sound = 0;

	if (!history_query(history, "SELECT min(quick_check = 'ok') FROM pragma_quick_check", NULL,
		&sound, error))
		return false;
	if (!sound)
		return history_damaged(history, "its pages fail SQLite's check", error);
	while (v.ok && !walk.finished)
		if (!history_walk(history, &walk, error))
			return false;
	*outcomes = v.count;
	return v.ok;
}

struct salvaging {
	struct history old, new;
	struct ledger_item outcomes[OUTCOMES_PER_STEP];
	const struct ledger_item *pointers[OUTCOMES_PER_STEP];
	size_t count;
};

static bool
collect(void *arg, int64_t stamp, const struct receipt_record *record)
{
	struct salvaging *s = arg;
	struct ledger_item *outcome = &s->outcomes[s->count++];

	*outcome = (struct ledger_item){ .record = *record, .stamp = stamp };
	s->pointers[OUTCOMES_PER_STEP - s->count] = outcome; /* oldest first */
	return s->count < OUTCOMES_PER_STEP;
}

/* After an error it tries again further back, by growing steps, to get past a bad page. */
static bool
copy_outcomes(
    struct salvaging *s, struct history_state *state, int64_t *outcomes, struct mg_error *error)
{
	struct history_walk walk = { .before = state->moved + 1, .visit = collect, .arg = s };
	struct mg_error ignored;
	int64_t step = 1;

	while (!walk.finished && walk.before > 0) {
		bool intact = s->old.db != NULL && history_walk(&s->old, &walk, &ignored);
		struct history_batch batch = {
			.outcomes = s->pointers + OUTCOMES_PER_STEP - s->count, .count = s->count
		};

		if (batch.count > 0 && !history_save(&s->new, &batch, error))
			return false;
		*outcomes += (int64_t)batch.count;
		s->count = 0;
		step = batch.count > 0 ? 1 : step + step / 8 + 1;
		if (!intact) {
			state->since = MAX(state->since, walk.before);
			walk.before -= step;
		}
	}
	/* The old file's own note of what had expired may be among the losses. */
	state->since = MAX(state->since, walk.before);
	return true;
}

static bool
copy_restores(struct salvaging *s, struct mg_error *error)
{
	MG_AUTO_STATEMENT *rows = NULL;
	bool ok = true;

	if (s->old.db != NULL)
		sqlite3_prepare_v2(s->old.db,
		    "SELECT tenant, stamp, kept_epoch FROM restores WHERE length(tenant) = 16", -1,
		    &rows, NULL);
	while (ok && rows != NULL && sqlite3_step(rows) == SQLITE_ROW &&
	    sqlite3_column_blob(rows, 0) != NULL)
		ok = history_save_restore(&s->new, sqlite3_column_blob(rows, 0),
		    sqlite3_column_int64(rows, 1), (uint64_t)sqlite3_column_int64(rows, 2), error);
	return ok;
}

static bool
done_or_absent(int result)
{
	return result == 0 || errno == ENOENT;
}

static bool
build(struct salvaging *s, struct history_state *state, int64_t *outcomes, struct mg_error *error)
{
	struct mg_error ignored;
	int64_t blocked[3] = { 0 };

	if (!done_or_absent(unlink(NEW_PATH)) || !done_or_absent(unlink(NEW_PATH "-wal")))
		return mg_fail_errno(error, "could not remove " NEW_PATH);
	if (!history_attach(&s->old, HISTORY_PATH, false, &ignored))
		history_close(&s->old);
	/* Closing would checkpoint too, but without saying whether it worked. */
	return history_create(&s->new, NEW_PATH, error) &&
	    copy_outcomes(s, state, outcomes, error) && copy_restores(s, error) &&
	    history_save_forgotten(&s->new, &(struct mg_id){ { 0 } }, mg_unix_ms(), error) &&
	    history_query(&s->new, "UPDATE state SET since = ?, moved = ?",
		(int64_t[]){ state->since, state->moved }, NULL, error) &&
	    history_query(&s->new, "PRAGMA wal_checkpoint(TRUNCATE)", NULL, blocked, error) &&
	    (blocked[0] == 0 || mg_fail(error, MG_QUERY_FAILED, NEW_PATH " is in use"));
}

bool
history_salvage(struct history_state *state, int64_t *outcomes, struct mg_error *error)
{
	struct salvaging *s = calloc(1, sizeof *s);
	bool ok;

	if (s == NULL)
		return mg_fail_errno(error, "could not rebuild " HISTORY_PATH);
	*outcomes = 0;
	ok = build(s, state, outcomes, error);
	history_close(&s->old);
	history_close(&s->new);
	free(s);
	/* The old WAL must be gone for good before the new file takes the name that it goes with.
	 */
	return ok &&
	    ((done_or_absent(unlink(DAMAGED_PATH)) &&
		 done_or_absent(link(HISTORY_PATH, DAMAGED_PATH)) &&
		 done_or_absent(rename(HISTORY_PATH "-wal", DAMAGED_PATH "-wal")) &&
		 mg_folder_sync(MG_DIR_RECEIPTS) && rename(NEW_PATH, HISTORY_PATH) == 0 &&
		 mg_folder_sync(MG_DIR_RECEIPTS)) ||
		mg_fail_errno(error, "could not replace " HISTORY_PATH));
}
