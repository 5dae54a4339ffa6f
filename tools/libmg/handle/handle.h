/* tools/libmg/handle/handle.h: a handle, and the family of handles derived from it.
 * Ownership: a handle is referred to by its caller, its children and its queries; the family goes
 * with the root's last reference. The server is closed earlier, when the root is.
 * Invariant: the server is used only between handle_enter() and handle_leave(), and closing a
 * handle waits until nobody is inside it or any of its descendants. */
#pragma once
#include <stdatomic.h>
#include <sys/queue.h>

#include "protocol/api/envelope.h"
#include "shm/index.h"
#include "tools/libmg/transport/exchange.h"

/* For a request that waits for no query, if the caller set no transport timeout. */
#define CONTROL_TIMEOUT_MS 10000

#define BLOCK_NAME_SIZE 64

/* A transaction or a savepoint that MGC_BEGIN began. */
struct block {
	struct block *outer;
	char name[BLOCK_NAME_SIZE];
	bool savepoint;
	bool beginning; /* it belongs to the thread that begins it */
	bool unwanted; /* it was ended meanwhile, so that thread undoes it */
};

struct family {
	struct server server;
	pid_t pid; /* a forked child would share its sockets and its lock */
	int64_t transport_timeout_ms;
	_Atomic int64_t skew_ms; /* how far the server's clock is ahead of ours */

	pthread_mutex_t lock;
	pthread_cond_t left;
	bool server_closed;
	LIST_HEAD(, mgc_db) sessions; /* those that the server has not been told to end */
};

struct mgc_db {
	struct family *family;
	struct mgc_db *parent;
	char prefix[sizeof "/t/" + MG_NAME_SIZE];
	char session_id[MGC_ID_SIZE];

	atomic_uint references;
	atomic_bool closed;
	_Atomic int64_t default_timeout_ms;
	_Atomic enum mgc_transaction transaction;
	atomic_bool abort_owed; /* each request asks for the abort, until one is answered */

	/* Under the family's lock. */
	unsigned inside;
	bool features_known;
	struct mgc_features features;
	LIST_ENTRY(mgc_db) link;
	struct block *innermost;
};

struct mgc_db *handle_retain(struct mgc_db *);
void handle_release(struct mgc_db *);
bool handle_enter(struct mgc_db *, struct mgc_outcome *);
void handle_leave(struct mgc_db *);
/* Whether it or any of its ancestors is closed. */
bool handle_closed(const struct mgc_db *);
/* A child with its parent's tenant. Sessions have no children. */
struct mgc_db *handle_derive(struct mgc_db *parent, struct mgc_outcome *);
bool handle_knows_features(struct mgc_db *);
/* If they include cancellation, the handle will not ask its server for them. */
void handle_set_features(struct mgc_db *, const struct mgc_features *);
/* A query id that is dated by a clock this far ahead. */
void id_new(int64_t skew_ms, char id[MGC_ID_SIZE]);

/* Call the rest only between handle_enter() and handle_leave(). */

/* An exchange with the handle's tenant, which ends when the handle is closed. */
struct exchange handle_exchange(struct mgc_db *, const char *method, const char *path);
/* These two take the deadline and the tick of the exchange that they are given. */
bool handle_features(struct mgc_db *, const struct exchange *, bool afresh, struct mgc_features *,
    struct mgc_outcome *);
/* As mgc_status() for MG_BODY_STATUS, and mgc_cancel() for MG_BODY_CANCEL. The id must be valid. */
bool handle_ask(struct mgc_db *, const struct exchange *, enum mg_body, const char *query_id,
    struct mgc_outcome *);
/* Fails with MGC_UNSUPPORTED unless it is present. */
bool feature_require(bool present, const char *name, struct mgc_outcome *);
/* For a statement that may have run in the session, but is reported as failed. As after a cancel,
 * the transaction must not commit it. */
void session_owe_abort(struct mgc_db *);
/* Tells the server. If that fails, its idle timeout ends the session. */
void session_end(struct mgc_db *);
/* Closes the session from inside, without waiting for its other queries. */
void session_abandon(struct mgc_db *);
/* Forgets the blocks inside this one; with NULL, all. Call it under the family's lock. */
void session_drop_blocks(struct mgc_db *, const struct block *kept);
/* Whether a caller's path can stand in a request line. */
bool path_check(const char *path, struct mgc_outcome *);
