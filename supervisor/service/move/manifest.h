/* supervisor/service/move/manifest.h: what travels with a tenant beside its database and receipts.
 */
#pragma once
#include "supervisor/service/admin.h"
#include "supervisor/service/credentials/credential.h"
#include "supervisor/store/catalog/row.h"

/* Zero is empty. It owns the settings, and each credential that is not NULL. */
struct manifest {
	struct tenant_row row;
	struct credential **credentials; /* not listed */
	size_t count;
};

/* {"manifest": ...}: its id, its own settings, and its credentials with their hashes. */
json_t *manifest_describe(struct auth *, const struct tenant *);
bool manifest_read(
    struct manifest *, const struct admin *, const char *name, json_t *, struct mg_error *);
bool manifest_insert(const struct manifest *, sqlite3 *, struct mg_error *);
/* Lists its credentials in place of those that the tenant had. */
void manifest_list_credentials(struct manifest *, struct auth *);
void manifest_free(struct manifest *);
