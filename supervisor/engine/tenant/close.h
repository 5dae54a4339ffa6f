/* supervisor/engine/tenant/close.h: bringing a tenant's work to an end. */
#pragma once
#include "supervisor/engine/tenant/tenant.h"

/* Suspending ends its callers' queries with TENANT_SUSPENDED, and their sessions; and
 * likewise those of the clones whose parent it is. */
void tenant_suspend(struct tenant *, bool suspended);
/* Makes the tenant's files safe to move or replace. It refuses new work, ends its queries and
 * sessions, and calls back from the loop when no worker is left and every intent has a synced
 * outcome. The WAL may still hold commits. If an outcome cannot be settled, done() gets the error.
 * Either way the tenant stays closed until tenant_reopen(). Returns false, and does nothing, if it
 * is closed already. */
bool tenant_close(struct tenant *, void (*done)(void *arg, const struct mg_error *), void *arg);
void tenant_reopen(struct tenant *);
/* A query or intent of the tenant has gone, or its last worker. */
void tenant_check_closed(struct tenant *);
