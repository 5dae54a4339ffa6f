/* supervisor/service/move/step.h: taking a tenant from one state of a move to the next.
 * Invariant: the tenant is closed from step_run() until the step ends. So every intent is settled,
 * no worker has its files open, and no other step, restore or drop runs meanwhile.
 * Ownership: a step frees itself once it has replied. */
#pragma once
#include "supervisor/service/move/manifest.h"
#include "supervisor/service/tenants/job.h"
#include "supervisor/store/catalog/move.h"

struct step {
	struct request *request;
	struct tenant *tenant; /* NULL until adopt() has listed one that is new here */
	struct mg_id tenant_id;
	struct move *next; /* at first a copy of the tenant's, or zero */
	const char *event; /* for the log, and the name of the fault point before the commit */

	/* Each may be NULL. In the transaction, on the catalog's thread: */
	bool (*prepare)(struct step *, sqlite3 *, struct mg_error *);
	/* On the loop, once that is durable, and before the tenant has its next state: */
	bool (*adopt)(struct step *, struct mg_error *);
	/* After that, to add to the answer: */
	json_t *(*report)(const struct tenant *);

	json_t *body;
	struct manifest manifest;
	struct stage stage;
	struct change change;
};

/* Reads the request's body too, unless it is an upload. Replies if it returns NULL. */
struct step *step_new(struct request *, struct tenant *, const char *event);
void step_run(struct step *);
/* Replies with the error, or if that is NULL with the tenant's move as it now is. */
void step_end(struct step *, const struct mg_error *);

/* Whether the tenant is in one of the states from first to last, in the move that ?move= names. */
bool step_check(
    const struct step *, enum move_state first, enum move_state last, struct mg_error *);
bool step_read_id(const struct step *, const char *argument, struct mg_id *, struct mg_error *);
/* Takes the other node's address from this member of the body. */
bool step_read_peer(struct step *, const char *key, struct mg_error *);

/* These three are for prepare(). If the catalog is lost, a folder becomes a tenant as its label
 * says, so that of a tenant with a move says "suspended". */
bool step_label(const struct step *, const char *directory, sqlite3 *, struct mg_error *);
/* The same for the tenant's own folder, as far as the disk allows. */
bool step_relabel(struct step *, sqlite3 *, struct mg_error *);
/* Puts the tenant's folder, if it has one, in the trash. */
bool step_discard_folder(struct step *, sqlite3 *, struct mg_error *);

json_t *move_describe(const struct tenant *);

/* The steps, as move.h draws them. Only the tenant of move_expect() may be NULL. */
void move_leave(struct request *, struct tenant *);
void move_commit(struct request *, struct tenant *);
void move_finish(struct request *, struct tenant *);
void move_expect(struct request *, struct tenant *);
void move_load(struct request *, struct tenant *);
void move_start(struct request *, struct tenant *);
void move_abort(struct request *, struct tenant *);
