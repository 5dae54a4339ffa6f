/* supervisor/service/tenants/jobs.h: the administrative jobs on tenants. See service/admin.h. */
#pragma once
#include "supervisor/service/admin.h"

struct query_result;
struct session;

/* In an imported tenant's folder: what its importer called the source, so that it can resume. */
#define ORIGIN_FILE "origin"
#define ORIGIN_SIZE 1024

#define STRINGS_SETTING "double_quoted_strings"
#define STRINGS_KEPT \
	STRINGS_SETTING " is now on for this tenant, because its views or triggers need it; " \
			"a misspelt name in double quotes is then taken for a string"

struct new_tenants {
	const char *const *names;
	size_t count;
	json_t *settings; /* may be NULL */
	bool suspended;
	bool skip_existing; /* so that a list can be resumed */
};

/* All are checked before any is made. Results: the last tenant made, and a report with the lists
 * "created" and "existing". */
void admin_create(struct admin_job *, const struct new_tenants *);
/* Makes one tenant from the file. The origin may be NULL. Results: the tenant and warnings. */
void admin_import(struct admin_job *, const struct new_tenants *, const struct database_file *,
    const char *origin);

/* The rest act on the job's tenant. The patch is a JSON merge patch for its own settings. */
void admin_set(struct admin_job *, json_t *patch);
void admin_suspend(struct admin_job *, bool suspended);
/* Result: kept. A clone with a parent can also be dropped by its own admin, and by the parent's. */
void admin_drop(struct admin_job *);
/* As admin_find_tenant(), but it finds such a clone too. */
struct tenant *admin_find_to_drop(
    const struct admin *, const struct principal *caller, const char *name, struct mg_error *);
/* Results: kept, kept_epoch, undo_epoch and warnings. */
void admin_restore(struct admin_job *, const struct database_file *);
/* At start, with a remote archive: goes on with each restore whose folders have been swapped. An
 * embedded mgd waits for that, since its client would find the tenant closed. */
bool restores_resume(const struct admin *, bool embedded, struct mg_error *);
/* Results: fd and size. */
void admin_backup(struct admin_job *);
/* Result: the worker's report. */
void admin_vacuum(struct admin_job *);
void admin_check(struct admin_job *);

/* A dry run's copy: makes a scratch tenant of this backup, whose descriptor it takes, and moves
 * the session there. The copy goes when the session ends, or else at the next start. If the job
 * fails, the session is closed, so that what was meant for the copy cannot reach the tenant. */
void admin_copy(struct admin_job *, struct session *, struct query_result *backup);

/* Unless the tenant has a value of its own for STRINGS_SETTING, turns that on and logs it. Returns
 * whether the change is on its way. If it fails, the tenant's next worker asks again. */
bool admin_keep_strings(const struct admin *, struct tenant *);

/* Before the loop first runs: the restores that the last mgd left unfinished are no gaps. */
bool restores_tell_histories(const struct admin *, struct mg_error *);
