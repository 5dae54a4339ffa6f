#include "supervisor/engine/query/registry.h"

#include <sodium.h>
#include <stdlib.h>

#include "shm/clock.h"
#include "supervisor/base/recycle.h"

#define BUCKETS 32768
#define RETAIN_NS (600 * MG_NS_PER_S)

TAILQ_HEAD(record_list, query_record);
LIST_HEAD(bucket, query_record);

struct registry {
	unsigned char key[crypto_shorthash_KEYBYTES]; /* callers choose ids, so the hash is keyed */
	struct record_list finished; /* oldest first */
	size_t finished_count;
	struct registry_counts counts;
	struct bucket buckets[BUCKETS];
};

struct registry *
registry_new(void)
{
	struct registry *registry = calloc(1, sizeof *registry);

	if (registry == NULL)
		return NULL;
	crypto_shorthash_keygen(registry->key);
	TAILQ_INIT(&registry->finished);
	return registry;
}

static struct bucket *
bucket_of(struct registry *registry, const struct mg_id *id)
{
	uint64_t hash;

	crypto_shorthash((unsigned char *)&hash, id->bytes, sizeof id->bytes, registry->key);
	return &registry->buckets[hash % BUCKETS];
}

void
registry_remove(struct registry *registry, struct query_record *record)
{
	if (record->expires_ns != 0) {
		TAILQ_REMOVE(&registry->finished, record, age);
		registry->finished_count--;
	}
	LIST_REMOVE(record, chain);
	registry->counts.entries--;
}

/* Drops the expired records, and at least the given number. */
static void
trim(struct registry *registry, size_t at_least, int64_t now_ns)
{
	struct query_record *record, *next;

	TAILQ_FOREACH_SAFE(record, &registry->finished, age, next) {
		if (at_least == 0 && record->expires_ns > now_ns)
			break;
		at_least -= at_least > 0;
		registry_remove(registry, record);
		recycle_give(record);
	}
}

struct query_record *
registry_find(struct registry *registry, const struct id_scope *scope, bool *ambiguous)
{
	struct query_record *record, *best = NULL;
	size_t others = 0;

	trim(registry, 0, mg_now_ns());
	LIST_FOREACH(record, bucket_of(registry, &scope->id), chain) {
		enum id_match match = mg_id_equal(&record->status.id, &scope->id)
		    ? scope_match(scope, &record->tenant, &record->owner)
		    : MATCH_NONE;

		if (match == MATCH_NONE)
			continue;
		best = record;
		others = match == MATCH_TENANT ? 0 : others + 1;
		if (match == MATCH_TENANT)
			break;
	}
	if (ambiguous != NULL)
		*ambiguous = others > 1;
	return best;
}

void
registry_add(struct registry *registry, struct query_record *record)
{
	struct bucket *bucket = bucket_of(registry, &record->status.id);

	LIST_INSERT_HEAD(bucket, record, chain);
	registry->counts.entries++;
}

void
registry_retire(struct registry *registry, struct query_record *record)
{
	int64_t now_ns = mg_now_ns();

	trim(registry, registry->finished_count == REGISTRY_RETAINED, now_ns);
	record->query = NULL;
	record->expires_ns = now_ns + RETAIN_NS;
	TAILQ_INSERT_TAIL(&registry->finished, record, age);
	registry->finished_count++;
	registry->counts.retired++;
}

void
registry_doubt(struct registry *registry, const struct mg_id *tenant)
{
	struct query_record *record;

	TAILQ_FOREACH(record, &registry->finished, age)
		record->id_unchecked |= mg_id_equal(&record->tenant, tenant);
}

struct registry_counts
registry_counts(struct registry *registry)
{
	trim(registry, 0, mg_now_ns());
	return registry->counts;
}
