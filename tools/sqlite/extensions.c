/* Adds the extensions from SQLite's ext/misc to a connection. SQLite calls this for each one that
 * it opens, so a schema means the same to a query, a check and an import. */
#include "protocol/sqlite/extensions.h"

#include <sqlite3.h>
#include <stddef.h>

typedef int extension_fn(sqlite3 *, char **error, const sqlite3_api_routines *);

extension_fn sqlite3_series_init, sqlite3_regexp_init, sqlite3_uuid_init, sqlite3_sha_init,
    sqlite3_shathree_init, sqlite3_decimal_init;

int mg_sqlite_extensions(sqlite3 *);
/* The build has regexp and decimal call these in place of SQLite's. */
void *mg_sqlite_malloc64(sqlite3_uint64), *mg_sqlite_realloc64(void *, sqlite3_uint64);

static _Thread_local bool starved;

void *
mg_sqlite_realloc64(void *old, sqlite3_uint64 size)
{
	void *memory = sqlite3_realloc64(old, size);

	starved |= memory == NULL && size > 0;
	return memory;
}

void *
mg_sqlite_malloc64(sqlite3_uint64 size)
{
	return mg_sqlite_realloc64(NULL, size);
}

bool
mg_sqlite_was_starved(void)
{
	bool was = starved;

	starved = false;
	return was;
}

int
mg_sqlite_extensions(sqlite3 *db)
{
	static extension_fn *const extensions[] = { sqlite3_series_init, sqlite3_regexp_init,
		sqlite3_uuid_init, sqlite3_sha_init, sqlite3_shathree_init, sqlite3_decimal_init };
	/* These run any SQL text that SQLite calls read-only, such as COMMIT, and take a query's
	 * failure for its end. FTS4's uncompress option can call them where no authorizer looks. */
	static const struct {
		const char *name;
		int arguments;
	} removed[] = { { "sha1_query", 1 }, { "sha3_query", 1 }, { "sha3_query", 2 } };
	int result = SQLITE_OK;

	for (size_t i = 0; result == SQLITE_OK && i < sizeof extensions / sizeof *extensions; i++)
		result = extensions[i](db, NULL, NULL);
	for (size_t i = 0; result == SQLITE_OK && i < sizeof removed / sizeof *removed; i++)
		result = sqlite3_create_function(
		    db, removed[i].name, removed[i].arguments, SQLITE_UTF8, NULL, NULL, NULL, NULL);
	return result;
}
