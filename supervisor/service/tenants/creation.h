/* supervisor/service/tenants/creation.h: adding a tenant to the catalog, and to the engine. */
#pragma once
#include "supervisor/store/catalog/catalog.h"

struct creation {
	struct change change;
	struct admin_job *job;
	struct tenant_row row;
	const char *staged, *origin; /* for an import or a clone; the second may be NULL */
};

/* Makes the folder, or moves the staged one, and inserts the row. */
void creation_submit(struct creation *, void (*done)(struct change *));
/* Also the found() of struct catalog_uses, with the engine as its argument. */
bool tenant_add_row(
    void *engine, const struct tenant_row *, const struct move *, struct mg_error *);
