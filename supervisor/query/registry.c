#include "supervisor/query/registry.h"

#include <sodium.h>
#include <stdlib.h>

#include "shm/clock.h"

#define BUCKETS 32768
#define RETAIN_NS (600 * MG_NS_PER_S)
#define PRE_CANCEL_NS (15 * MG_NS_PER_S)
#define MAX_PRE_CANCELS 8192
#define MAX_OWNER_PRE_CANCELS 256

TAILQ_HEAD(record_list, record);
LIST_HEAD(bucket, record);

struct registry {
	unsigned char key[crypto_shorthash_KEYBYTES]; /* callers choose ids, so the hash is keyed */
	struct record_list finished, pre_cancelled; /* oldest first */
	size_t finished_count;
	struct registry_counts counts;
	struct bucket buckets[BUCKETS];
};

bool
registry_open(struct server *server, struct mg_error *error)
{
	struct registry *registry = server->registry = calloc(1, sizeof *registry);

	if (registry == NULL)
		return mg_fail_errno(error, "could not set up the query registry");
	crypto_shorthash_keygen(registry->key);
	TAILQ_INIT(&registry->finished);
	TAILQ_INIT(&registry->pre_cancelled);
	return true;
}

static struct bucket *
bucket_of(struct registry *registry, const struct mg_id *id)
{
	uint64_t hash;

	crypto_shorthash((unsigned char *)&hash, id->bytes, sizeof id->bytes, registry->key);
	return &registry->buckets[hash % BUCKETS];
}

void
registry_remove(struct registry *registry, struct record *record)
{
	if (record->status.state == MG_PRE_CANCELLED) {
		TAILQ_REMOVE(&registry->pre_cancelled, record, age);
		registry->counts.pre_cancels--;
	} else if (record->expires_ns != 0) {
		TAILQ_REMOVE(&registry->finished, record, age);
		registry->finished_count--;
	}
	LIST_REMOVE(record, chain);
	registry->counts.entries--;
}

/* Drops the list's expired records, and at least the given number. */
static void
trim(struct registry *registry, struct record_list *list, size_t at_least, int64_t now_ns)
{
	struct record *record, *next;

	TAILQ_FOREACH_SAFE(record, list, age, next) {
		if (at_least == 0 && record->expires_ns > now_ns)
			break;
		at_least -= at_least > 0;
		registry_remove(registry, record);
		free(record);
	}
}

static void
expire(struct registry *registry)
{
	int64_t now_ns = mg_now_ns();

	trim(registry, &registry->finished, 0, now_ns);
	trim(registry, &registry->pre_cancelled, 0, now_ns);
}

struct record *
registry_find(struct registry *registry, const struct mg_id *id)
{
	struct record *record;

	expire(registry);
	LIST_FOREACH(record, bucket_of(registry, id), chain)
		if (mg_id_equal(&record->status.id, id))
			break;
	return record;
}

void
registry_add(struct registry *registry, struct record *record)
{
	struct bucket *bucket = bucket_of(registry, &record->status.id);

	LIST_INSERT_HEAD(bucket, record, chain);
	registry->counts.entries++;
}

void
registry_retire(struct registry *registry, struct record *record)
{
	int64_t now_ns = mg_now_ns();

	trim(registry, &registry->finished, registry->finished_count == REGISTRY_RETAINED, now_ns);
	record->query = NULL;
	record->expires_ns = now_ns + RETAIN_NS;
	TAILQ_INSERT_TAIL(&registry->finished, record, age);
	registry->finished_count++;
	registry->counts.retired++;
}

/* An owner's first is always taken, so that others cannot use up the room. */
static bool
has_room(struct registry *registry, const struct mg_id *owner)
{
	const struct record *record;
	size_t own = 0;

	TAILQ_FOREACH(record, &registry->pre_cancelled, age)
		own += mg_id_equal(&record->owner, owner);
	return own == 0 ||
	    (own < MAX_OWNER_PRE_CANCELS && registry->counts.pre_cancels < MAX_PRE_CANCELS);
}

struct record *
registry_pre_cancel(struct registry *registry, const struct mg_id *id,
    const struct principal *caller, const struct mg_id *tenant, const struct mg_id *session)
{
	struct record *record = has_room(registry, &caller->owner) ? malloc(sizeof *record) : NULL;

	if (record == NULL)
		return NULL;
	*record = (struct record){ .status = { *id, MG_PRE_CANCELLED, MG_QUERY_CANCELLED,
				       MG_REASON_REQUEST, { 0 } },
		.owner = caller->owner,
		.tenant = *tenant,
		.session = *session,
		.expires_ns = mg_now_ns() + PRE_CANCEL_NS };
	registry_add(registry, record);
	TAILQ_INSERT_TAIL(&registry->pre_cancelled, record, age);
	registry->counts.pre_cancels++;
	return record;
}

const struct record *
registry_next_pre_cancel(struct registry *registry, const struct record *previous)
{
	if (previous != NULL)
		return TAILQ_NEXT(previous, age);
	expire(registry);
	return TAILQ_FIRST(&registry->pre_cancelled);
}

void
registry_doubt(struct registry *registry, const struct mg_id *tenant)
{
	struct record *record;

	TAILQ_FOREACH(record, &registry->finished, age)
		record->id_unchecked |= mg_id_equal(&record->tenant, tenant);
	TAILQ_FOREACH(record, &registry->pre_cancelled, age)
		record->id_unchecked |= mg_id_equal(&record->tenant, tenant);
}

struct registry_counts
registry_counts(struct registry *registry)
{
	expire(registry);
	return registry->counts;
}
