/* supervisor/tenants/move/cancels.h: a tenant's pre-cancels go with it. Each has told a caller that
 * its request will never run, and a proxy may yet deliver that request to the new node. */
#pragma once
#include "supervisor/tenants/tenant.h"

/* {"pre_cancels": [[QUERY ID, OWNER]...]}, or NULL without memory. */
json_t *cancels_describe(const struct tenant *);
/* Also has the history overrule what this node remembers of the tenant, since an id that was
 * refused here may have committed on the other. */
bool cancels_plant(const struct tenant *, const json_t *list, struct mg_error *);
