/* supervisor/front/admin/show.h: listing and showing tenants. */
#pragma once
#include "supervisor/net/http.h"

void list_tenants(struct request *);
void show_tenant(struct request *);
/* The answer to a change: the tenant's name, id, state and settings. */
json_t *describe_tenant(const struct tenant *);
