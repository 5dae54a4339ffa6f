/* worker/db/indexes.h: building again the indexes of computed values that do not match their rows.
 * What a partial index holds, or one of expressions or generated columns, depends on the version of
 * SQLite: round(), format(), quote() and the JSON functions have all changed some results. */
#pragma once
#include <jansson.h>

#include "worker/worker.h"

/* The indexes, as s, that depend on more than the rows. If ?1 is true, also those of a column with
 * a default: a row that is older than its column is indexed by the default as written, which may
 * not be what an UPDATE then stores.
 * "temp." keeps a table of the same name from standing in for a function. */
#define INDEXES_COMPUTED \
	" FROM main.sqlite_schema AS s WHERE s.type = 'index' AND EXISTS (SELECT 1" \
	" FROM temp.pragma_index_list(s.tbl_name, 'main') AS i" \
	" CROSS JOIN temp.pragma_index_xinfo(i.name, 'main') AS k" \
	" LEFT JOIN temp.pragma_table_xinfo(s.tbl_name, 'main') AS c ON c.cid = k.cid" \
	" WHERE i.name = s.name" \
	" AND (i.partial OR k.cid = -2 OR c.hidden = 2 OR ?1 AND c.dflt_value NOT NULL))"
#define INDEXES_DUPLICATES \
	"unique index %s has rows with the same key; change or delete all but one"

/* Reads only the schema. */
bool indexes_any_computed(struct worker *, bool *out);
/* Adds to the array the names of such indexes of each table that fails its check, and of every
 * partial index. Call it outside a
 * transaction: once SQLite has met damage in one, it refuses to write. */
bool indexes_find_stale(struct worker *, bool defaults, json_t *names);
/* Inside a write transaction. A unique index gets every row even if some now have the same key, and
 * still refuses a new one. That, and an index that cannot be computed, add to the warnings. */
bool indexes_rebuild(struct worker *, const json_t *names, json_t *warnings);
