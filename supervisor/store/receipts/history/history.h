/* supervisor/store/receipts/history/history.h: the outcomes that have left the receipt file, in a
 * SQLite file of mgd's own. Ownership: a struct history is one connection, for one thread at a
 * time, and any call may wait for the disk. The file is in WAL mode, so a reader never waits for
 * the writer.
 *
 * Outcomes lie in the order of their stamps, so adding and expiring touch only the two ends. Ids
 * are random: in one large index, each would dirty a page of its own, twice. So there are two.
 * A batch goes into the small one, and then sweeps the next stretch of hashes from there into the
 * large one, where it also drops the entries of outcomes that have expired.
 *
 * A quota, which is a row of the table "shelves", counts one tenant's outcomes of one kind:
 * commits, pre-cancels, or the rest. Each has a size limit of its own, and holds the latest date
 * among the ids that it has dropped. The dates of the zero tenant apply to all tenants. */
#pragma once
#include <sqlite3.h>

#include "protocol/sqlite/statement.h"
#include "protocol/system/datadir.h"
#include "supervisor/store/receipts/disk/ledger.h"

#define HISTORY_PATH MG_DIR_RECEIPTS "/history.sqlite"
#define HISTORY_VERSION 2
#define FRESH_ID_MS 300000 /* an id dated this close to the clock was made just now */
#define HISTORY_HASH_BITS 47 /* the most that SQLite stores in six bytes */

enum quota_kind {
	QUOTA_COMMITS,
	QUOTA_PRE_CANCELS,
	QUOTA_OTHERS
};

/* Zero is a closed connection. */
struct history {
	sqlite3 *db;
	sqlite3_stmt *by_hash, *forgotten, *forgotten_anywhere;
	uint8_t secret[16]; /* keys the hash, since callers choose their ids */
	int64_t aged,
	    aged_from_ns; /* the stamp that expiry by age has reached, and when that pass began */
	bool damaged; /* an error has shown that the file needs repair */
};

struct history_state {
	int64_t since; /* outcomes before this stamp are gone; 0 if none is */
	int64_t moved; /* the highest stamp that it was given */
	int64_t last_stamp; /* restores included */
};

enum history_index {
	BY_TIME,
	BY_QUERY_ID,
	BY_KEY
};

/* A walk from newer outcomes to older ones. */
struct history_walk {
	enum history_index index;
	struct mg_id id; /* for an index; a few outcomes of other ids may be visited too */
	int64_t before; /* a stamp; it follows the walk, so another call goes on from there */
	int64_t since;
	bool finished; /* set when nothing older is left */
	bool (*visit)(void *arg, int64_t stamp, const struct receipt_record *); /* false to pause */
	void *arg;
};

/* Connects to the file and reads its state. If there is none yet, the state is zero and the
 * connection stays closed. Writes nothing. */
bool history_open(struct history *, struct history_state *, struct mg_error *);
void history_close(struct history *);
/* Brings an open file of an earlier version up to date, in one transaction. */
bool history_upgrade(struct history *, struct mg_error *);

/* These connect when they need to. The file must exist. */
bool history_state(struct history *, struct history_state *, struct mg_error *);
bool history_walk(struct history *, struct history_walk *, struct mg_error *);
/* Updates the search with the outcomes of its id. */
bool history_find(struct history *, struct receipt_search *, struct mg_error *);
/* Sets too_old: by the scope's tenant, or with "anywhere" by any. Call it after history_find(), so
 * that no outcome expires between the two unseen. */
bool history_check_age(struct history *, struct receipt_search *, struct mg_error *);
struct forgotten {
	int64_t date_ms; /* ids dated up to this may have had an outcome */
	int64_t stamp; /* outcomes before this may have gone for lack of room */
};
/* Of one tenant, or with NULL of any. */
bool history_forgotten(
    struct history *, const struct mg_id *tenant, struct forgotten *, struct mg_error *);
bool history_each_pre_cancel(struct history *,
    void (*visit)(void *arg, const struct mg_id *tenant, const struct mg_id *id), void *arg,
    struct mg_error *);
/* Whether restores have left the tenant's database without this outcome's last commit. */
bool history_undone(struct history *, int64_t stamp, const struct receipt_record *, bool *undone,
    struct mg_error *);

/* Between these two, all reads share one snapshot and one lock. */
bool history_begin_reads(struct history *, struct mg_error *);
/* Also rolls back a write that failed. */
void history_end(struct history *);

/* For the files beside this one. */
#define IS_PRE_CANCEL "substr(receipt, 111, 1) = x'0a'"
/* A receipt's tenant and kind. */
#define QUOTA_OF_RECEIPT \
	"substr(receipt, 17, 16), CASE WHEN substr(receipt, 89, 4) != x'00000000' THEN 0" \
	" WHEN " IS_PRE_CANCEL " THEN 1 ELSE 2 END"
_Static_assert(MG_PRE_CANCELLED == 0x0a, "see IS_PRE_CANCEL");
bool history_prepare(struct history *, const char *sql, sqlite3_stmt **, struct mg_error *);
/* Runs a statement that has no rows, and resets it. */
bool history_run(struct history *, sqlite3_stmt *, struct mg_error *);
bool history_attach(struct history *, const char *path, bool create, struct mg_error *);
bool history_connect(struct history *, struct mg_error *);
bool history_create(struct history *, const char *path, struct mg_error *);
int64_t history_hash(const struct history *, enum history_index, const struct mg_id *);
/* Reports the connection's last error, and returns false. */
bool history_fail(struct history *, struct mg_error *);
bool history_damaged(struct history *, const char *how, struct mg_error *);
bool history_exec(struct history *, const char *sql, struct mg_error *);
/* Runs one statement with as many of the integers as it has parameters. Each column of its row,
 * if it has one, goes to "out". */
bool history_query(
    struct history *, const char *sql, const int64_t *parameters, int64_t *out, struct mg_error *);
