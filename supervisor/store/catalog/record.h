/* supervisor/store/catalog/record.h: a tenant's row in the catalog, and the copy of it that
 * labels its folder. The row is the truth. A label is read only for a folder that has no row, and
 * is then checked like any input, since the tenant's workers can write to that folder. */
#pragma once
#include "supervisor/server.h"
#include "supervisor/store/catalog/change.h"
#include "supervisor/store/catalog/folder.h"

#define RECORD_LABEL "tenant.json"
/* What record_read() expects of a statement. */
#define RECORD_COLUMNS "id, name, suspended, settings"

struct record {
	struct mg_id id;
	char name[MG_NAME_SIZE];
	bool suspended;
	json_t *settings; /* its own: an object, which the record holds a reference to */
};

/* A row callback of catalog_each(), whose argument is the record to fill in. */
bool record_read(void *record, sqlite3_stmt *, struct mg_error *);
/* Fails with MG_CONSTRAINT_FAILED if the name or the id is taken. */
bool record_insert(const struct record *, sqlite3 *, struct mg_error *);
/* The tenant's credentials go with it. */
bool record_delete(const struct mg_id *, sqlite3 *, struct mg_error *);

bool record_write_label(const struct record *, const char *directory, bool sync, struct mg_error *);
/* Fills in all but the name. Returns false, with the record untouched, if it has no valid one. */
bool record_read_label(struct record *, const char *directory, const struct settings *server);

/* Lists the tenant. Returns NULL if its settings are not valid, or memory ran out. */
struct tenant *record_list(const struct record *, struct server *, struct mg_error *);
