/* shm/block.h: the control block of one query.
 * Ownership: mgd opens and closes a block. In between, one worker writes its phase, receipt and
 * progress, and mgd, mgctl or that worker may poison it. The worker is not trusted: whoever else
 * reads a block checks what it finds there.
 * Invariant: generation, phase and poison share one word, and every move is one compare-and-swap
 * that names the generation. So poison and the commit fence exclude each other, and a late
 * cancel cannot reach the block's next query. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "shm/receipt.h"

#define MG_SHM_VERSION 1
#define MG_OPERATION_SIZE 16

/* The word holds a phase up to MG_COMMIT_CRITICAL, or MG_COMPLETED once the block is closed. */
#define MG_STATES(X) \
	X(MG_QUEUED, "queued") \
	X(MG_PLANNING, "planning") \
	X(MG_EXECUTING, "executing") \
	X(MG_STREAMING, "streaming") \
	X(MG_SERIALIZING, "serializing") \
	X(MG_COMMIT_CRITICAL, "commit_critical") \
	X(MG_CANCELLING, "cancelling") \
	X(MG_COMPLETED, "completed") \
	X(MG_FAILED, "failed") \
	X(MG_CANCELLED, "cancelled") \
	X(MG_PRE_CANCELLED, "pre_cancelled")

#define MG_REASONS(X) \
	X(MG_REASON_NONE, "none") \
	X(MG_REASON_DEADLINE, "deadline") \
	X(MG_REASON_REQUEST, "client_request") \
	X(MG_REASON_DISCONNECT, "client_disconnected") \
	X(MG_REASON_SESSION_CLOSED, "session_closed") \
	X(MG_REASON_SHUTDOWN, "server_shutdown")

#define MG_CANCEL_OUTCOMES(X) \
	X(MG_CANCEL_ACCEPTED, "accepted") \
	X(MG_CANCEL_ALREADY, "already_cancelling") \
	X(MG_CANCEL_LATE, "too_late") \
	X(MG_CANCEL_FINISHED, "already_finished") \
	X(MG_CANCEL_PRE, "pre_cancelled") \
	X(MG_CANCEL_NOT_FOUND, "not_found")

#define MG_AS_ENUM(id, ...) id,
#define MG_AS_NAME(id, name) [id] = (name),

enum mg_state {
	MG_STATES(MG_AS_ENUM) MG_NSTATES
};
enum mg_reason {
	MG_REASONS(MG_AS_ENUM) MG_NREASONS
};
enum mg_cancel {
	MG_CANCEL_OUTCOMES(MG_AS_ENUM) MG_NCANCELS
};

/* The worker's claims: show them, never act on them. */
struct mg_progress {
	_Atomic uint64_t fingerprint; /* 0 until the worker has read the SQL */
	_Atomic uint64_t steps, rows, bytes, memory;
	_Atomic uint64_t planning_ns, execution_ns, serialization_ns;
	char operation[MG_OPERATION_SIZE]; /* read it with mg_block_operation() */
};

struct mg_block {
	uint32_t version;
	/* receipts[receipt_seq % 2] is whole. The writer fills the other one and then counts up, so
	 * a writer killed half way leaves the previous receipt readable. */
	_Atomic uint32_t receipt_seq;
	_Atomic uint64_t word;
	_Atomic int64_t deadline_ns; /* monotonic; mgd acts on its own copy */
	struct mg_receipt receipts[2];
	struct mg_progress progress;
};
_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "a hidden lock would not cross processes");

/* The word, taken apart. Poison inside the fence is pending: that commit still stands. */
struct mg_word {
	bool open; /* it is a legal word of a live query of the generation asked for */
	enum mg_state phase;
	enum mg_reason poison;
};

/* Poison has won: the query will never commit again. */
static inline bool
mg_word_stopped(struct mg_word word)
{
	return word.poison != MG_REASON_NONE && word.phase != MG_COMMIT_CRITICAL;
}

/* The state to show for an open word. */
static inline enum mg_state
mg_word_state(struct mg_word word)
{
	return mg_word_stopped(word) ? MG_CANCELLING : word.phase;
}

/* Anyone. None of these blocks or spins without bound. */
struct mg_word mg_block_word(const struct mg_block *, uint64_t generation);
/* MG_CANCEL_FINISHED if the word is not open; otherwise ACCEPTED, ALREADY or LATE. */
enum mg_cancel mg_block_poison(struct mg_block *, uint64_t generation, enum mg_reason);
/* Returns false, *out untouched, if it saw no settled and valid receipt. */
bool mg_block_receipt(const struct mg_block *, struct mg_receipt *out);
/* The leading capital letters of the operation, which may be none. */
void mg_block_operation(const struct mg_block *, char out[MG_OPERATION_SIZE]);

/* mgd. A block can be poisoned the moment that it is open, so it opens with the phase and receipt
 * that are true of its query. Closing returns the last word. */
void mg_block_open(struct mg_block *, uint64_t generation, int64_t deadline_ns, enum mg_state phase,
    const struct mg_receipt *);
struct mg_word mg_block_close(struct mg_block *, uint64_t generation);

/* The worker, to begin a job; or mgd, to take one back. Moves on from "queued", poisoned or not,
 * and so succeeds for only one of them. */
bool mg_block_claim(struct mg_block *, uint64_t generation);

/* The worker. Moving to MG_COMMIT_CRITICAL enters the fence, and moving on leaves it. Returns
 * false if the query must stop: poison came first, or was pending when the fence was left. After
 * a request's last commit the worker stays in the fence, so pending poison never takes effect. */
bool mg_block_move(struct mg_block *, uint64_t generation, enum mg_state phase);
/* Whether the query may go on. Poisons the block if the deadline has passed. Always true inside
 * the fence. */
bool mg_block_check(struct mg_block *, uint64_t generation);
void mg_block_publish(struct mg_block *, const struct mg_receipt *);
