/* supervisor/store/receipts/bare.c: outcomes that had no intent. They cost their owner no work, so
 * each owner may make only so many. Pre-cancels also go into two filters, which spare nearly every
 * request a search of the history before it starts: a large one that all tenants share, and a small
 * one of the tenant's. Only an id that is in both is searched for, so a tenant that fills the
 * shared one slows itself alone. A secret hash picks each tenant's small filter from a fixed
 * number. */
#include <sodium.h>
#include <stdlib.h>
#include <sys/param.h>

#include "protocol/system/fault.h"
#include "shm/clock.h"
#include "supervisor/store/receipts/store.h"

/* In test builds a few cancels should fill the shared filter. */
#ifdef MG_FAULT_POINTS
#define SHARED_FILTER_BITS 8
#else
#define SHARED_FILTER_BITS (UINT64_C(1) << 24)
#endif
#define TENANT_FILTER_BITS 4096
#define TENANT_FILTERS 4096

/* So many at once, and then so many each second. */
struct rate {
	int64_t burst, per_second;
};
static const struct rate pre_cancel_rate = { 256, 16 }, failure_rate = { 4096, 256 };

struct allowance {
	struct {
		struct mg_id tenant, owner;
		bool pre_cancels;
	} of;
	int64_t refilled_ns; /* when all of the burst is back */
	RB_ENTRY(allowance) node;
	TAILQ_ENTRY(allowance) link;
};

struct bare {
	RB_HEAD(allowance_tree, allowance) by_owner;
	TAILQ_HEAD(, allowance) by_use; /* the longest unused first */
	unsigned char key[crypto_shorthash_KEYBYTES];
	bool any;
	uint8_t shared[SHARED_FILTER_BITS / NBBY];
	uint8_t by_tenant[TENANT_FILTERS][TENANT_FILTER_BITS / NBBY];
};

static int
compare(const struct allowance *a, const struct allowance *b)
{
	return memcmp(&a->of, &b->of, sizeof a->of);
}

RB_GENERATE_INTERNAL(allowance_tree, allowance, node, compare, __attribute__((unused)) static)

static uint64_t
hash_of(const struct bare *bare, const struct mg_id *id)
{
	uint64_t hash;

	crypto_shorthash((unsigned char *)&hash, id->bytes, sizeof id->bytes, bare->key);
	return hash;
}

static uint8_t *
filter_of(struct bare *bare, const struct mg_id *tenant)
{
	return bare->by_tenant[hash_of(bare, tenant) % TENANT_FILTERS];
}

static void
add_to_filter(void *arg, const struct mg_id *tenant, const struct mg_id *id)
{
	struct bare *bare = arg;
	uint64_t hash = hash_of(bare, id);

	setbit(bare->shared, hash % SHARED_FILTER_BITS);
	setbit(filter_of(bare, tenant), (hash >> 32) % TENANT_FILTER_BITS);
	bare->any = true;
}

bool
receipts_may_have_pre_cancel(
    struct receipts *receipts, const struct mg_id *tenant, const struct mg_id *query_id)
{
	static const struct mg_id all_tenants;
	struct bare *bare = receipts->bare;
	uint64_t hash = bare->any ? hash_of(bare, query_id) : 0;
	uint64_t bit = (hash >> 32) % TENANT_FILTER_BITS;

	return bare->any && isset(bare->shared, hash % SHARED_FILTER_BITS) &&
	    (isset(filter_of(bare, tenant), bit) || isset(filter_of(bare, &all_tenants), bit));
}

void
bare_note(struct receipts *receipts, const struct receipt_record *record)
{
	if (receipt_is_pre_cancel(record))
		add_to_filter(receipts->bare, &record->tenant, &record->status.id);
}

bool
bare_open(struct receipts *receipts, struct mg_error *error)
{
	struct bare *bare = receipts->bare = calloc(1, sizeof *bare);
	const struct ledger_item *item;

	if (bare == NULL)
		return mg_fail_errno(error, "could not open the receipts");
	TAILQ_INIT(&bare->by_use);
	crypto_shorthash_keygen(bare->key);
	TAILQ_FOREACH(item, &receipts->ledger.backlog, link)
		bare_note(receipts, &item->record);
	return !receipts->has_history ||
	    history_each_pre_cancel(&receipts->mover.history, add_to_filter, bare, error);
}

size_t
receipts_recent_pre_cancels(struct receipts *receipts)
{
	const struct ledger_item *item;
	size_t count = 0;

	TAILQ_FOREACH(item, &receipts->ledger.backlog, link)
		count += receipt_is_pre_cancel(&item->record);
	return count;
}

static void
drop_refilled_allowances(struct bare *bare, int64_t now_ns)
{
	struct allowance *allowance, *next;

	TAILQ_FOREACH_SAFE(allowance, &bare->by_use, link, next) {
		if (allowance->refilled_ns > now_ns)
			break;
		RB_REMOVE(allowance_tree, &bare->by_owner, allowance);
		TAILQ_REMOVE(&bare->by_use, allowance, link);
		free(allowance);
	}
}

static bool
take_allowance(struct bare *bare, const struct receipt_record *record)
{
	struct allowance wanted = { .of = { record->tenant, record->owner,
					receipt_is_pre_cancel(record) } },
			 *own;
	const struct rate *rate = wanted.of.pre_cancels ? &pre_cancel_rate : &failure_rate;
	int64_t now_ns = mg_now_ns(), cost_ns = MG_NS_PER_S / rate->per_second;

	drop_refilled_allowances(bare, now_ns);
	if ((own = RB_FIND(allowance_tree, &bare->by_owner, &wanted)) != NULL) {
		if (own->refilled_ns + cost_ns > now_ns + rate->burst * cost_ns)
			return false;
		TAILQ_REMOVE(&bare->by_use, own, link);
	} else {
		if ((own = malloc(sizeof *own)) == NULL)
			return false;
		*own = wanted;
		RB_INSERT(allowance_tree, &bare->by_owner, own);
	}
	own->refilled_ns = MAX(own->refilled_ns, now_ns) + cost_ns;
	TAILQ_INSERT_TAIL(&bare->by_use, own, link);
	return true;
}

bool
receipts_add_bare(
    struct receipts *receipts, const struct receipt_record *given, struct mg_error *error)
{
	struct receipt_record record = *given;

	if (!mover_has_room(receipts))
		return mg_fail(error, MG_STORAGE_LIMIT_EXCEEDED,
		    "too many receipts wait for " HISTORY_PATH "; mgd's log has the cause");
	if (!remote_log_has_room(receipts->uses.log))
		return mg_fail(error, MG_STORAGE_LIMIT_EXCEEDED,
		    "too many receipts wait for the archive; mgd's log has the cause");
	if (mover_refuses_date(receipts, &record))
		return mg_fail(error, MG_STORAGE_LIMIT_EXCEEDED, DATED_AHEAD_MESSAGE);
	if (mg_fault("bare-allowance") || !take_allowance(receipts->bare, &record))
		return mg_fail(error, MG_TOO_MANY, "too many %s; try again later",
		    receipt_is_pre_cancel(&record) ? "cancels of unknown ids" : "failed requests");
	record.bare = true;
	record.time_us = clock_now_us(receipts);
	return syncer_adopt(receipts, &record, error);
}
