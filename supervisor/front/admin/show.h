/* supervisor/front/admin/show.h: listing and showing tenants. */
#pragma once
#include "supervisor/front/admin/common.h"

void list_tenants(struct request *);
void reply_shown(struct admin_job *); /* after admin_measure() */
/* The answer to a change: the tenant's name, id, state and settings. */
json_t *describe_tenant(const struct tenant *);
