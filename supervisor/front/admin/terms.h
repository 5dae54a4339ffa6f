/* supervisor/front/admin/terms.h: a credential's scope, role and budgets, as the admin routes read
 * and show them. Invariant: no admin hands out more than it holds itself. */
#pragma once
#include "supervisor/net/http.h"
#include "supervisor/service/credentials/credential.h"

/* Fills in all but the ids and the hash, for a grant whose kind is set. A budget or an expiry that
 * the body leaves out is the caller's own. */
bool terms_read(struct grant *, const struct request *, json_t *body, struct mg_error *);
/* Fails if the grant has a budget or a life beyond the caller's. */
bool terms_within_caller(const struct grant *, const struct request *, struct mg_error *);
/* The tenant's name is NULL for all tenants. Any thread may call it. */
json_t *terms_describe(const struct grant *, const char *tenant_name);
const char *terms_tenant_name(struct server *, const struct grant *);
