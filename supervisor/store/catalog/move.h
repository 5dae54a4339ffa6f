/* supervisor/store/catalog/move.h: where a tenant stands in a move between two nodes.
 *
 *   old node   (none) -leave-> leaving -commit-> left ------------finish-> moved
 *   new node            -expect-> expected -load-> arrived -start-> (none)
 *
 * Invariant: a tenant with a move admits no SQL, and its settings and credentials do not change.
 * The old node's commit is the one decision. It names one arrival by its ticket, and only that
 * arrival is started. Until then "abort" takes the old node back to none; its id for the move is
 * never used again, so a move that was called off cannot commit. Every state is a row in the
 * catalog before it is in memory. */
#pragma once
#include "supervisor/store/catalog/change.h"

#define MOVE_PEER_SIZE 512

/* The name in the catalog and the API; what callers are told, before the other node's address. */
#define MOVE_STATES(X) \
	X(MOVE_LEAVING, "leaving", "is being moved to") \
	X(MOVE_LEFT, "left", "has moved to") \
	X(MOVE_MOVED, "moved", "has moved to") \
	X(MOVE_EXPECTED, "expected", "is being moved here from") \
	X(MOVE_ARRIVED, "arrived", "is being moved here from")

#define AS_MOVE_STATE(id, ...) id,
enum move_state {
	MOVE_NONE,
	MOVE_STATES(AS_MOVE_STATE) NMOVE_STATES
};

struct move {
	enum move_state state;
	struct mg_id id; /* from the old node */
	struct mg_id ticket; /* from the new node, once it has everything; until then zero */
	bool returning; /* the new node had it before, and goes back to "moved" on an abort */
	char peer[MOVE_PEER_SIZE]; /* the other node, as the operator named it */
};

extern const char *const move_state_names[NMOVE_STATES];

/* Fails with TENANT_SUSPENDED, and says where the tenant is. */
bool move_refuse(const struct move *, const char *tenant_name, struct mg_error *);
/* The same if the tenant has a move, from within a change, which may be queued behind the one that
 * begins a move. */
bool move_check_row(const struct mg_id *tenant, sqlite3 *, struct mg_error *);

#define SELECT_TENANTS_AND_MOVES \
	"SELECT " ROW_COLUMNS ", state, move, ticket, returning_here, peer" \
	" FROM tenants LEFT JOIN moves ON id = tenant"
/* From a row of that statement. The state is MOVE_NONE if the tenant has no move. */
bool move_read(struct move *, sqlite3_stmt *, struct mg_error *);
/* MOVE_NONE deletes the row. */
bool move_save(const struct move *, const struct mg_id *tenant, sqlite3 *, struct mg_error *);
