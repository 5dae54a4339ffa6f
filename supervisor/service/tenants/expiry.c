#include "supervisor/service/tenants/expiry.h"

#include <sys/param.h>

#include "supervisor/base/log.h"
#include "supervisor/service/tenants/jobs.h"

/* The clock may be set meanwhile, and a drop may have to be tried again. */
#define LONGEST_WAIT_MS 5000

static void
dropped(struct admin_job *job)
{
	if (job->error.code != MG_OK)
		log_event("expiry-failed", "tenant=%s %s", job->tenant->name, job->error.message);
}

static void
drop(const struct admin *admin, struct tenant *tenant)
{
	struct admin_job *job;

	if (admin->engine->lifecycle < LIFECYCLE_DRAINING && !tenant->closed &&
	    (job = admin_job_new(admin, &server_itself, tenant, dropped, NULL)) != NULL)
		admin_drop(job);
}

void
clone_expiry_check(const struct admin *admin)
{
	int64_t now_ms = mg_unix_ms(), wait_ms = INT64_MAX;
	struct tenant *tenant = NULL;

	while ((tenant = tenant_next(admin->engine, tenant)) != NULL) {
		if (tenant_expired(tenant) ||
		    (tenant_has_parent(tenant) && tenant_parent(tenant) == NULL)) {
			drop(admin, tenant);
			wait_ms = MIN(wait_ms, LONGEST_WAIT_MS);
		} else if (tenant->expires_at_ms != 0) {
			wait_ms = MIN(wait_ms, tenant->expires_at_ms - now_ms);
		}
	}
	if (wait_ms != INT64_MAX)
		timer_after_ms(admin->expiry, MIN(wait_ms, LONGEST_WAIT_MS));
}

EVENT_CALLBACK(on_timer, admin)
{
	clone_expiry_check(admin);
}

bool
clone_expiry_open(struct admin *admin)
{
	return (admin->expiry = evtimer_new(admin->engine->base, on_timer, admin)) != NULL;
}
