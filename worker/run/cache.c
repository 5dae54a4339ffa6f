#include "worker/run/cache.h"

#include <stdlib.h>

#include "worker/db/sql.h"

#define ENTRIES 32
#define OWN_ENTRIES 4
#define LONGEST_TEXT 4096

struct entry {
	char *text;
	size_t length, statement_length;
	sqlite3_stmt *handle;
	struct statement_facts facts;
	uint64_t used_at;
};

struct cache {
	struct entry entries[ENTRIES];
	uint64_t clock;
	struct own_entry {
		const char *sql;
		sqlite3_stmt *handle;
	} own[OWN_ENTRIES];
};

/* A temporary table or trigger can change where a statement writes, and so its facts. And
 * a statement that is only described would not be planned again after a change of schema. A DELETE
 * that was planned while nothing watched its effects would skip the rows. */
static bool
applies(const struct worker *worker, size_t length)
{
	return (worker->job.session || worker->job.keep) && !worker->guard.used_temp &&
	    !worker->guard.dry && !worker->job.effects && length <= LONGEST_TEXT;
}

bool
cache_find(struct worker *worker, struct mg_lexer text, struct statement *statement)
{
	size_t length = (size_t)(text.end - text.next);
	struct cache *cache = worker->cache;

	if (cache == NULL || !applies(worker, length))
		return false;
	for (struct entry *entry = cache->entries; entry < cache->entries + ENTRIES; entry++) {
		if (entry->length != length || memcmp(entry->text, text.next, length) != 0)
			continue;
		entry->used_at = ++cache->clock;
		statement->handle = entry->handle;
		statement->facts = entry->facts;
		statement->length = entry->statement_length;
		statement->cached = true;
		return true;
	}
	return false;
}

static void
entry_free(struct entry *entry)
{
	sqlite3_finalize(entry->handle);
	free(entry->text);
}

void
cache_keep(struct worker *worker, struct mg_lexer text, struct statement *statement)
{
	size_t length = (size_t)(text.end - text.next);
	struct entry *oldest;
	char *copy;

	if (!applies(worker, length) ||
	    (worker->cache == NULL && (worker->cache = calloc(1, sizeof *worker->cache)) == NULL) ||
	    (copy = malloc(length)) == NULL)
		return;
	oldest = worker->cache->entries;
	for (struct entry *entry = oldest; entry < worker->cache->entries + ENTRIES; entry++)
		if (entry->used_at < oldest->used_at)
			oldest = entry;
	entry_free(oldest);
	*oldest = (struct entry){ memcpy(copy, text.next, length), length, statement->length,
		statement->handle, statement->facts, ++worker->cache->clock };
	statement->cached = true;
}

/* NULL if there is no cache, or it is full. */
static struct own_entry *
own_entry_for(struct cache *cache, const char *sql)
{
	for (size_t i = 0; cache != NULL && i < OWN_ENTRIES; i++)
		if (cache->own[i].sql == sql || cache->own[i].sql == NULL)
			return &cache->own[i];
	return NULL;
}

bool
cache_exec(struct worker *worker, const char *sql)
{
	struct own_entry *entry = own_entry_for(worker->cache, sql);
	enum sql_step state;

	if (entry == NULL)
		return sql_exec(worker, sql);
	entry->sql = sql;
	if (entry->handle == NULL && (entry->handle = sql_prepare(worker, sql)) == NULL)
		return false;
	while ((state = sql_step(worker, entry->handle)) == SQL_ROW)
		continue;
	sqlite3_reset(entry->handle);
	return state == SQL_DONE;
}

void
cache_free(struct worker *worker)
{
	for (size_t i = 0; worker->cache != NULL && i < ENTRIES; i++)
		entry_free(&worker->cache->entries[i]);
	for (size_t i = 0; worker->cache != NULL && i < OWN_ENTRIES; i++)
		sqlite3_finalize(worker->cache->own[i].handle);
	free(worker->cache);
	worker->cache = NULL;
}
