/* supervisor/store/catalog/row.h: a tenant's row in the catalog, and the copy of it that
 * labels its folder. The row is the truth. A label is read only for a folder that has no row, and
 * is then checked like any input, since the tenant's workers can write to that folder. */
#pragma once
#include "supervisor/base/settings.h"
#include "supervisor/store/catalog/change.h"
#include "supervisor/store/catalog/folder.h"

#define ROW_LABEL "tenant.json"
/* What row_read() expects of a statement. */
#define ROW_COLUMNS "id, name, suspended, settings, expires_at_ms, parent"

struct tenant_row {
	struct mg_id id;
	char name[MG_NAME_SIZE];
	bool suspended;
	json_t *settings; /* its own: an object, which the row holds a reference to */
	int64_t expires_at_ms; /* of a clone; 0 for never */
	struct mg_id parent; /* the tenant whose own admin made this clone, or zero */
};

/* A row callback of catalog_each(), whose argument is the row to fill in. */
bool row_read(void *row, sqlite3_stmt *, struct mg_error *);
/* Fails with MG_CONSTRAINT_FAILED if the name or the id is taken. */
bool row_insert(const struct tenant_row *, sqlite3 *, struct mg_error *);
/* The tenant's credentials go with it. */
bool row_delete(const struct mg_id *, sqlite3 *, struct mg_error *);

bool row_write_label(
    const struct tenant_row *, const char *directory, bool sync, struct mg_error *);
/* Labels the directory, durably, from the tenant's stored row; as suspended if "suspend". */
bool row_copy_to_label(
    const struct mg_id *, const char *directory, bool suspend, sqlite3 *, struct mg_error *);
/* Fills in all but the name. Returns false, with the row untouched, if it has no valid one. */
bool row_read_label(struct tenant_row *, const char *directory, const struct settings *server);
