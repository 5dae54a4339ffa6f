/* supervisor/engine/tenant/warm.h: which tenants are in use. Such a tenant is warm, and has a
 * template and perhaps spare workers. After idle_worker_timeout it goes cold: its WAL is emptied
 * and its spares exit. Its template stays until idle_template_timeout. */
#pragma once
#include "supervisor/engine/tenant/tenant.h"
#include "supervisor/process/pool.h"

struct warm_tenants *warm_tenants_new(struct engine *);
/* Lets the tenants that are not in use go cold. While the server drains, that is all of them.
 * Returns whether none is left warm, or with a template. */
bool warm_tenants_cool(struct warm_tenants *);

/* Release it with free(). */
struct warmth *warmth_new(struct tenant *);
/* The query is starting. */
void warm_touch(const struct query *);
/* The workers that a tenant needs now. */
struct pool_demand warm_demand(void *tenant);
