/* supervisor/service/tenants/creation.h: giving the engine a tenant that the catalog has. */
#pragma once
#include "supervisor/store/catalog/catalog.h"

/* Also the found() of struct catalog_uses, with the engine as its argument. */
bool tenant_add_row(
    void *engine, const struct tenant_row *, const struct move *, struct mg_error *);
