/* SQLite itself, with rows.inc around its bytecode engine, and what else Mudguard needs that its
 * API does not offer. */
#include "counted.c" /* NOLINT(bugprone-suspicious-include) */

#include "protocol/sqlite/indexes.h"

enum {
	HIDDEN = 1,
	HAD_STATISTICS
};

/* The planner also reads the statistics of indexes that it does not use. */
int
mg_sqlite_hide_index(sqlite3 *db, const char *name)
{
	Index *index = sqlite3FindIndex(db, name, "main");
	int hidden;

	if (index == NULL || index->bNoQuery)
		return 0;
	hidden = index->hasStat1 ? HAD_STATISTICS : HIDDEN;
	index->bNoQuery = 1;
	index->hasStat1 = 0;
	return hidden;
}

void
mg_sqlite_show_index(sqlite3 *db, const char *name, int hidden)
{
	Index *index = sqlite3FindIndex(db, name, "main");

	if (index == NULL || !index->bNoQuery || hidden == 0)
		return;
	index->bNoQuery = 0;
	index->hasStat1 = hidden == HAD_STATISTICS;
}

void
mg_sqlite_set_changes(sqlite3 *db, int64_t changes)
{
	db->nChange = changes;
}
