/* worker/db/tables.h: making and renaming Mudguard's own tables. Their names start with "sqlite_",
 * so schema tools take them for SQLite's own and leave them alone. Format 1 had the same tables
 * without that prefix. */
#pragma once
#include "worker/worker.h"

/* Inside a write transaction: runs that CREATE TABLE, unless a table of that name exists. */
bool tables_create(struct worker *, const char *name, const char *sql);
/* Whether any has its name of format 1, by the schema as last read. */
bool tables_have_old_names(struct worker *);
/* Inside a write transaction: gives those their present names. No row is read or moved. */
bool tables_rename(struct worker *);
/* Runs an UPDATE of sqlite_schema, in the open write transaction. */
bool tables_edit_schema(struct worker *, const char *update);
/* The same for SQL from sqlite3_mprintf(). It frees that. */
bool tables_edit_schema_made(struct worker *, char *update);
