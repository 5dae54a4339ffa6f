/* tools/mgctl/sql/shadow.h: turns a dump's shadow tables back into the rows of their virtual
 * tables. They are loaded into a temporary database of mgctl's own, on disk, where SQLite's modules
 * can read them. Zero is an empty set. After a failure, shadows_problem() says why. */
#pragma once
#include <sqlite3.h>
#include <stdbool.h>
#include <stddef.h>

struct shadows {
	sqlite3 *db;
	sqlite3_stmt *plan; /* each of its rows is a query... */
	sqlite3_stmt *rows; /* ...each of whose rows is a statement for the server */
};

/* Whether SQLite's modules give their tables names that end like this one. */
bool shadow_possible(struct shadows *, const char *name);
/* Whether SQLite takes it for a shadow table of a virtual table that it has been given. */
bool shadow_is(struct shadows *, const char *name);

/* Runs a statement of the dump. */
bool shadows_run(struct shadows *, const char *sql, size_t length);
/* Adds a virtual table without making its shadow tables. SQLite knows those by name alone, but an
 * external index, which is one of another table's rows, has no NAME_content of its own. */
bool shadows_define(struct shadows *, const char *name, const char *definition, bool external);
/* The next statement that fills a virtual table, valid until the next call; NULL after the last. */
bool shadows_next(struct shadows *, const char **sql);
const char *shadows_problem(const struct shadows *);
void shadows_close(struct shadows *);
