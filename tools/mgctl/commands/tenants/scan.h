/* tools/mgctl/commands/tenants/scan.h: the databases in a folder, and the tenant that each is for.
 */
#pragma once
#include <jansson.h>
#include <stdbool.h>

/* An array of {"name", "path"}, the caller's. If any name is invalid or given twice, it says which
 * and returns NULL. A database is NAME.db, .db3, .sqlite or .sqlite3, any other file that starts
 * like one, or NAME/db.sqlite. Capitals in NAME are lowered. */
json_t *scan_databases(const char *directory);
/* Whether the database has no page but its first, and so no table. */
bool scan_is_blank(const char *path);
