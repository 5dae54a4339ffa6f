/* supervisor/service/archive/jobs.h: the jobs that go back in a tenant's history, and those that
 * say how far they can. See service/admin.h. */
#pragma once
#include "supervisor/engine/tenant/absent.h"
#include "supervisor/service/admin.h"

/* A state of a tenant's database. */
struct moment {
	enum {
		MOMENT_NOW,
		MOMENT_AT, /* after the commit with this epoch, or at this time */
		MOMENT_BEFORE, /* the first commit of this query */
	} kind;
	uint64_t epoch;
	struct mg_id query;
};

/* As admin_restore(), from the archive. */
void admin_rewind(struct admin_job *, const struct moment *);
/* Makes a tenant of that name, which is dropped after life_ms unless that is 0. Results: that
 * tenant, kept_epoch, and a token for it unless the caller is an admin of all tenants. */
void admin_clone(struct admin_job *, const char *name, const struct moment *, int64_t life_ms);
/* Of the job's tenant, or without one of all that the caller reaches. Result: a report, the array
 * that GET /admin/archive has as "tenants". */
void admin_archive_status(struct admin_job *);
/* Reads all of the tenant's history, and rebuilds its latest state. Results: kept_epoch and size.
 */
void admin_archive_verify(struct admin_job *);
/* Reads what a recovery needs of a remote archive, besides the tenants' histories. */
void admin_archive_verify_node(struct admin_job *);

/* All zero without a remote archive. */
struct remote_state {
	struct remote_figures figures;
	struct absent_counts tenants;
};
struct remote_state archive_remote_state(struct engine *);
