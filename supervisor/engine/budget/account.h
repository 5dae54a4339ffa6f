/* supervisor/engine/budget/account.h: who has used what. The server has an account, each tenant
 * one within it, and each of a tenant's owners one within that. Whatever is charged to an account
 * is charged to those around it too. An account only counts: it refuses nothing.
 * Ownership: counted references, and each account holds one on its parent. Whoever holds bytes in
 * an account keeps a reference until they are given back. */
#pragma once
#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>

#include "protocol/api/id.h"
#include "supervisor/engine/budget/loop.h"
#include "supervisor/engine/budget/share.h"
#include "supervisor/engine/query/stage.h"

enum resource {
	RESOURCE_MEMORY,
	RESOURCE_DISK,
	NRESOURCES
};

struct account {
	/* For anyone to read. */
	struct account *parent; /* NULL for the server's */
	struct mg_id id; /* the owner's; zero for a tenant's account or the server's */
	int64_t weight; /* among its siblings; a tenant's is set with its settings */
	int64_t cpu_ns; /* since it was made */
	int64_t bytes[NRESOURCES]; /* held now */

	struct line line; /* its queries, for the scheduler and the write turn */
	int sessions; /* a tenant's or an owner's open ones */

	/* This folder's own. */
	struct share share;
	struct {
		int64_t leased, claimed,
		    borrowed; /* parts of its bytes; the second has the first */
		int64_t history; /* another part */
	} disk;
	struct loop_use loop;
	int references;
	double load; /* as it was at load_ns */
	int64_t load_ns, unused_ns;
	RB_HEAD(owner_tree, account) owners;
	RB_ENTRY(account) by_id;
	TAILQ_HEAD(, account) unused; /* the server's: owners' accounts that nothing refers to */
	TAILQ_ENTRY(account) unused_link;
};

/* The server's account, or with that as the parent a tenant's. NULL without memory. */
struct account *account_new(struct account *parent);
/* A reference to an owner's account in a tenant's; without memory, to the tenant's own. It
 * outlives its last reference for as long as its load matters. */
struct account *account_of_owner(struct account *tenant, const struct mg_id *owner);
struct account *account_ref(struct account *);
/* NULL is ignored. */
void account_unref(struct account *);

/* CPU time spent on its behalf, by any process or thread. Charge long work in pieces. */
void account_charge(struct account *, int64_t cpu_ns);
/* How many cores it has kept busy, over about the last tenth of a second. */
double account_load(const struct account *);
/* Whether a goes before b when both wait for CPU: its tenant has the lower load for its weight, or
 * within one tenant its owner has. Either may be a tenant's account or an owner's. */
bool account_goes_first(const struct account *a, const struct account *b);

/* Adds to what it holds. A negative number gives bytes back. */
void account_hold(struct account *, enum resource, int64_t bytes);
/* Whether a holds more than b for its weight: by tenant, and within one tenant by owner. */
bool account_holds_more(const struct account *a, const struct account *b, enum resource);
