/* supervisor/store/receipts/receipts.h: the write-ahead receipt file and its history.
 * Every request that may commit has an intent, and later exactly one outcome. Before its first
 * fence the intent is synced, or appended under a synced cover (see engine/commit/cover.h).
 * An id with an outcome cannot commit again in that tenant, so a cancel that comes
 * first, or a failure whose intent was refused or never made, is kept as a bare outcome.
 * All of this is called on the loop and calls back on the loop, never from within the
 * call itself unless it says so. No call syncs or searches the history on the loop. */
#pragma once
#include <bsd/sys/queue.h>

#include "protocol/api/status.h"
#include "shm/index.h"
#include "supervisor/base/offload.h"
#include "supervisor/base/settings.h"
#include "supervisor/store/receipts/scope.h"

struct receipts;
struct remote_log;

struct receipts_uses {
	struct event_base *base;
	struct offload *files;
	const struct settings *settings;
	bool embedded; /* this mgd is short-lived, so upkeep is put off */
	/* May be NULL. Told what each tenant's history holds, after every batch. It returns a size
	 * to hold it to from now on, or 0 for receipt_history_size. */
	int64_t (*count)(void *arg, const struct mg_id *tenant, int64_t bytes);
	void *arg;
	struct remote_log *log; /* gets every record and note; may be NULL */
};

struct receipt_record {
	struct mg_id intent, owner;
	struct mg_id tenant; /* zero in a pre-cancel that holds for all tenants */
	union {
		struct mg_id key; /* mg_id_hash() of the idempotency key, or zero */
		struct mg_id session; /* of a pre-cancel */
	};
	char tenant_name[MG_NAME_SIZE];
	int64_t time_us; /* Unix time of the intent, or of the outcome */
	uint64_t fingerprint;
	bool replayed; /* it wrote nothing, and repeats the receipt of its key's first write */
	bool bare;
	bool cover; /* an intent of no request. Its outcome is not kept */
	struct mg_status status; /* in an intent, only the id; in an outcome, terminal and known */
};

static inline bool
receipt_is_pre_cancel(const struct receipt_record *record)
{
	return record->status.state == MG_PRE_CANCELLED;
}

static inline bool
receipt_has_key(const struct receipt_record *record)
{
	return !receipt_is_pre_cancel(record) && !mg_id_is_zero(&record->key);
}

#define ID_USED_MESSAGE \
	"an earlier request had this query id, and its receipt is still kept; use a new id"

enum intent_refusal {
	INTENT_NOT_REFUSED,
	INTENT_ID_USED,
	INTENT_ID_TOO_OLD,
	INTENT_ID_DATED_AHEAD,
	INTENT_ID_UNCHECKED,
	INTENT_BACKLOG_FULL,
	INTENT_NO_MEMORY,
};

/* One request's intent and outcome. The caller owns it, fills in the first four members,
 * and keeps it until durable() has been called or the file is closed. Settling cannot fail. */
struct receipt_entry {
	struct receipt_record record;
	bool covered; /* so its intent needs no sync; cleared if the file is failing */
	/* The error is NULL if the intent is safe. Otherwise the request must not commit: its
	 * query id has an outcome already or may have had one (QUERY_ID_CONFLICT), or the disk
	 * failed. */
	void (*intended)(struct receipt_entry *, const struct mg_error *);
	/* The outcome is synced. Always after intended(). While the disk fails, this waits. */
	void (*durable)(struct receipt_entry *);

	/* The store sets the rest. The caller may read the item, and without one the refusal. */
	struct ledger_item *item; /* while the intent is open in the file */
	uint64_t intent_sequence, sequence; /* of its two appends; 0 for one that it did not have */
	struct mg_id checked_id; /* a copy that the syncing thread may read */
	enum intent_refusal refusal;
	bool check_id, answered, settled;
	STAILQ_ENTRY(receipt_entry) intent_link, outcome_link;
};

/* Reads the file, drops a torn tail, syncs what a killed mgd left unsynced.
 * Runs before the loop. */
struct receipts *receipts_open(const struct receipts_uses *, struct mg_error *);
/* Syncs what was appended. Calls back the look-ups in progress, but no entry. */
void receipts_close(struct receipts *);

/* Once, at start: adopt() is called for each intent without an outcome, and returns the entry
 * that stands for it from now on, with the record copied in, or NULL if it has no memory. The
 * caller settles each later, not from within adopt(). intended() is not called for these. */
bool receipts_recover(struct receipts *,
    struct receipt_entry *(*adopt)(void *arg, const struct receipt_record *), void *arg);

/* Appends the intent, to be synced at the next receipts_hurry() or within a second. With check_id,
 * the history is asked for the id meanwhile. A covered one waits only for that. Returns true, in
 * place of calling intended(), if there is nothing to wait for. */
bool receipts_intend(struct receipts *, struct receipt_entry *, bool check_id);
/* Appends the outcome that the entry's record now holds; if the disk works, it survives a SIGKILL
 * once this returns. Also for an intent that is still being synced, or that failed. The first
 * outcome of a query id is the one that is kept, except that a commit displaces a non-commit.
 * It is synced with the next intent, or within a second. Once intended() has had an error, this
 * keeps nothing of the request, and durable() follows without waiting for the disk. */
void receipts_settle(struct receipts *, struct receipt_entry *);
/* Someone waits for intended() or durable(): sync now. */
void receipts_hurry(struct receipts *);

struct receipt_search {
	struct id_scope scope;
	enum id_match match; /* of the record, which is empty with MATCH_NONE */
	struct receipt_record record;
	bool ambiguous; /* several other tenants have the id */
	bool too_old; /* by its date, the id may have had an outcome that is forgotten */
};

typedef void receipts_found_fn(void *arg, const struct receipt_search *, const struct mg_error *);

/* Finds the outcome of a query id, among all that were settled before the call back. One without a
 * synced intent is synced first. If the history cannot be read, or that sync fails and the outcome
 * is no commit, the search is NULL and the error is set: the caller must not answer "not found" or
 * "not committed". May call back before it returns. */
void receipts_find(struct receipts *, const struct id_scope *, receipts_found_fn *, void *arg);

/* Appends a bare outcome. Fails with MG_TOO_MANY if its owner makes them too fast, and
 * otherwise if the store cannot take it. */
bool receipts_add_bare(struct receipts *, const struct receipt_record *, struct mg_error *);
/* False if the id has no pre-cancel; if true, receipts_find() knows. Reads only memory. */
bool receipts_may_have_pre_cancel(
    struct receipts *, const struct mg_id *tenant, const struct mg_id *query_id);
/* Those that have not yet moved to the history. */
size_t receipts_recent_pre_cancels(struct receipts *);

/* Records durably that the tenant's ids up to this date may have had outcomes on another node. */
void receipts_note_forgotten(struct receipts *, const struct mg_id *tenant, int64_t date_ms,
    void (*done)(void *arg, const struct mg_error *), void *arg);
/* Records durably that a restore undid the tenant's commits after this epoch and up to now.
 * Without memory it calls back before it returns. */
void receipts_note_restore(struct receipts *, const struct mg_id *tenant, uint64_t kept_epoch,
    void (*done)(void *arg, const struct mg_error *), void *arg);

/* mgd --verify-receipts and --repair-receipts: reports on standard output, as prose or JSON, and
 * returns whether all is now well. Verifying changes nothing, and is safe beside a running mgd.
 * To repair, the caller holds the supervisor's lock. Changes to the data directory. */
bool receipts_check(int data_fd, const char *data_path, bool repair, bool json);
