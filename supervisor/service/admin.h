/* supervisor/service/admin.h: administrative jobs. Make one with admin_job_new(), and pass it to
 * one function of tenants/jobs.h, move/jobs.h, archive/jobs.h or credentials/jobs.h. That checks
 * what the caller may do, does it, and writes the audit log. Ownership: done() is called once,
 * perhaps before that function returns. The job then frees itself, with its results. Arguments are
 * lent only for the call, unless they say otherwise. */
#pragma once
#include <stdatomic.h>

#include "protocol/ipc/upkeep.h"
#include "supervisor/engine/commit/replicate.h"
#include "supervisor/engine/principal.h"
#include "supervisor/engine/tenant/tenant.h"
#include "supervisor/store/catalog/folder.h"
#include "supervisor/store/receipts/list.h"

/* What the jobs work with. */
struct admin {
	struct engine *engine;
	struct catalog *catalog;
	struct auth *auth;
	struct cursors *cursors;
	struct rebuilds *rebuilds;
	struct event *expiry;
};

/* A file under staging/, which the job takes. Its path is lent until done(). */
struct database_file {
	const char *path;
	int64_t wal_size, journal_size; /* see struct mg_upkeep */
};

struct admin_job;
typedef void job_step(struct admin_job *);

struct admin_job {
	const struct admin *admin;
	struct principal caller;
	struct tenant *tenant; /* the one that it acts on, or has made */
	job_step *done;
	void *arg;

	/* The results. Each job says which it has if the error's code is MG_OK. */
	struct mg_error error;
	json_t *report, *warnings;
	struct spool *backup; /* to keep it, take a reference */
	int fd; /* of a file to send */
	int64_t size; /* of that, or of a copy */
	struct path kept; /* the old database's folder in the trash; empty if it is not kept */
	uint64_t kept_epoch;
	uint64_t undo_epoch; /* at which the archive has the state that a restore replaced, or 0 */
	const struct figures *figures;
	const struct grant *grant;
	const char *token;

	/* The rest belongs to the steps in job.h. */
	void *state;
	job_step *release, *work, *next, *after_staging;
	struct change change;
	struct task task;
	struct path staged; /* a folder under staging/, removed at the end if it is still there */
	const char *name, *file; /* of the tenant that is being staged, and its database */
	struct mg_upkeep upkeep;
	struct mg_upkeep_facts facts;
	struct query *query;
	struct tenant *scratch;
	struct rebuild *rebuild;
	bool reopen; /* it has closed its tenant, and reopens it at the end */
	const struct mg_id *fills; /* see struct change */
	bool changed; /* the catalog, so its answer waits for a remote archive */
	struct replicate_waiter stored;
	atomic_bool abandoned;
};

/* NULL without memory. The tenant is NULL for a job that needs none. */
struct admin_job *admin_job_new(const struct admin *, const struct principal *caller,
    struct tenant *, job_step *done, void *arg);
/* Nobody wants the result. A job that can still stop fails, and done() is called all the same. */
void admin_job_abandon(void *job);
/* A job that ends once a remote archive has admin.token as it is now. */
void admin_store_token(struct admin_job *);

/* Lends the tenant of that name. One that the caller does not reach fails as if it were absent. */
struct tenant *admin_find_tenant(
    const struct admin *, const struct principal *caller, const char *name, struct mg_error *);
/* The tenants that the caller reaches, in turn. NULL gives the first. */
struct tenant *admin_next_tenant(
    const struct admin *, const struct principal *caller, struct tenant *);
/* The same for credentials, of one tenant that the caller reaches, or with NULL of all those. */
struct credential *admin_next_credential(const struct admin *, const struct principal *caller,
    const struct tenant *, struct credential *);
/* answer_list(), within what the caller reaches. */
void admin_list_receipts(const struct admin *, const struct principal *caller,
    struct receipt_filter *,
    void (*done)(void *arg, const struct receipt_page *, const struct mg_error *), void *arg);
/* Logs "EVENT DETAILS credential=ID by=NAME". */
void audit(const struct principal *caller, const char *event, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Whoever can open the Unix socket. */
static const struct principal local_admin = {
	.owner = { "local socket" }, .name = "local", .role = ROLE_ADMIN
};
/* The caller of the jobs that mgd starts. */
static const struct principal server_itself = { .name = "mgd", .role = ROLE_ADMIN };
