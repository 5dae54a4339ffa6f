/* tools/mgctl/sql/shadow.h: turns a dump's shadow tables back into the rows of their virtual
 * tables. They are loaded into a temporary database of mgctl's own, on disk, where SQLite's modules
 * can read them. Zero is an empty set. After a failure, shadows_problem() says why. */
#pragma once
#include <jansson.h>
#include <sqlite3.h>
#include <stdbool.h>

struct shadows {
	sqlite3 *db;
	json_t *names; /* an object, as a set */
	sqlite3_stmt *plan; /* each of its rows is a query... */
	sqlite3_stmt *rows; /* ...each of whose rows is a statement for the server */
};

/* Whether a table is a shadow table, by its name and the text after that in its definition. After
 * a VACUUM a dump lists them before their virtual table, so that cannot be waited for. */
bool shadow_recognize(const char *name, const char *definition);

bool shadows_has(const struct shadows *, const char *name);
/* Runs a statement of the dump. new_table is the shadow table that it creates, or NULL. */
bool shadows_run(struct shadows *, const char *sql, size_t length, const char *new_table);
/* The next statement that fills a virtual table, valid until the next call; NULL after the last. */
bool shadows_next(struct shadows *, const char **sql);
const char *shadows_problem(const struct shadows *);
void shadows_close(struct shadows *);
