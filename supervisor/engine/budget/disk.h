/* supervisor/engine/budget/disk.h: shares out the data directory's disk. A tenant's account holds
 * its database, WAL and receipts, and every claim of its workers, results and copies.
 *
 * Nothing is written before it is leased, and a lease counts as used until it is settled. A tenant
 * gets one while that leaves free min_free_space and its headroom: as much as it holds for its
 * weight, up to min_free_space again, and a 32nd of what it holds for its weight on top. So the
 * tenant that is furthest over its share is refused first, and what it must leave is there for the
 * others. Temporary files need twice the headroom, so that they never keep their own tenant from
 * storing data.
 *
 * Past that point, deletes and small reads borrow. All loans together leave half of the free
 * space, and a tenant leaves as much to be lent as it has borrowed. Loans come out of half of
 * min_free_space first, and so stop nobody's growth. The other half is for receipts and
 * reconciliation, which ask nobody.
 *
 * A tenant's history is in its account too, but leases are given as if no history were there. All
 * of it together may have half of what is then free beyond min_free_space, so it has gone long
 * before a lease is refused. */
#pragma once
#include "protocol/ipc/message.h"

struct account;
struct engine;
struct tenant;
struct worker;

/* Zero at first. */
struct tenant_disk {
	struct mg_database_size database; /* as a worker last reported it */
	bool known; /* and nothing has changed it since */
	int64_t receipts, borrowed_receipts; /* bytes */
	int64_t receipts_limit; /* 0 unless its receipts must stop growing */
};

/* Release it with free(). The descriptor is borrowed. */
struct disk *disk_new(int data_fd);

/* For a claim that has no lease. With a need of 0, it gives what can easily be spared. */
struct mg_lease disk_lease(
    struct engine *, struct account *, struct mg_space_claim *, enum mg_space_kind, int64_t need);
/* Cuts the claim's lease down to what was not spent, and sets what it holds. */
void disk_settle(
    struct engine *, struct account *, struct mg_space_claim *, int64_t unspent, int64_t held);

/* The lease that goes with a RUN or GRANT. */
struct mg_lease disk_offer(struct worker *, enum mg_space_kind);
/* The worker has no job that could spend the rest of its lease. */
void disk_rest(struct worker *);
/* Takes in the report of a worker's message. */
void disk_hear(struct worker *, const struct mg_message *, bool holds_turn);
void disk_worker_gone(struct worker *, bool held_turn);

void disk_set_database(struct tenant *, struct mg_database_size);
/* Whether emptying its WAL would make much of the room that it has. */
bool disk_wal_is_in_the_way(const struct tenant *);
/* Charges for one more receipt, or refuses. */
bool disk_take_receipt(struct tenant *, struct mg_error *);
/* For the receipt store: takes a tenant's true figure, and returns its receipts_limit. */
int64_t disk_count_receipts(void *engine, const struct mg_id *tenant, int64_t bytes);
/* Its history has grown by so much, or shrunk. */
void disk_add_history(struct tenant *, int64_t bytes);

struct history_room {
	int64_t all, left; /* the second is negative if history must go */
	int64_t free; /* beyond min_free_space, or else half of all that is */
};

struct history_room disk_history_room(const struct engine *);
/* What its account holds besides its own database and WAL. */
int64_t disk_other_bytes(const struct tenant *);
/* It is being freed. */
void disk_forget(struct tenant *);
