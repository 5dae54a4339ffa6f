#include "supervisor/service/admission.h"

#include <math.h>
#include <sys/param.h>

#include "protocol/system/datadir.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/service/credentials/credential.h"

#define MAX_PAGE_BYTES (64 << 20)
#define BY(role) (1U << (role))
#define SQL_ROLES (BY(ROLE_READ) | BY(ROLE_DATA) | BY(ROLE_WRITE) | BY(ROLE_ADMIN))
#define MONITORS BY(ROLE_ADMIN) | BY(ROLE_MONITOR), "a monitor or an admin"
#define PROVISIONERS BY(ROLE_ADMIN) | BY(ROLE_PROVISION), "a provision credential or an admin"

static const struct door {
	unsigned roles;
	const char *who;
	bool all_tenants;
} doors[] = {
	[ACCESS_PUBLIC] = { .roles = BY(NROLES) - 1 },
	[ACCESS_ANY] = { .roles = BY(NROLES) - 1 },
	[ACCESS_CALLER] = { SQL_ROLES, "the roles read, data, write and admin", false },
	[ACCESS_SESSION] = { SQL_ROLES | BY(ROLE_PROVISION), "a role that runs SQL", false },
	[ACCESS_LIST] = { BY(ROLE_ADMIN) | BY(ROLE_MONITOR) | BY(ROLE_PROVISION),
	    "the roles monitor, provision and admin", false },
	[ACCESS_MONITOR] = { MONITORS, false },
	[ACCESS_SERVER_MONITOR] = { MONITORS, true },
	[ACCESS_PROVISION] = { PROVISIONERS, false },
	[ACCESS_SERVER_PROVISION] = { PROVISIONERS, true },
	[ACCESS_TENANT_ADMIN] = { BY(ROLE_ADMIN), "an admin", false },
	[ACCESS_SERVER_ADMIN] = { BY(ROLE_ADMIN), "an admin", true },
};

struct tenant *
admit_tenant(struct engine *engine, const struct principal *caller, const char *name)
{
	struct tenant *tenant = name != NULL || mg_id_is_zero(&caller->tenant)
	    ? tenant_find(engine, name != NULL ? name : MG_DEFAULT_TENANT)
	    : tenant_find_id(engine, &caller->tenant);

	return tenant != NULL && principal_reaches(caller, &tenant->id) ? tenant : NULL;
}

bool
admit_role(const struct principal *caller, enum access access, struct mg_error *error)
{
	const struct door *door = &doors[access];

	if (door->roles & BY(caller->role) && (!door->all_tenants || principal_reaches_all(caller)))
		return true;
	return mg_fail(error, MG_FORBIDDEN,
	    "only %s%s can do that, and this credential has the role %s%s", door->who,
	    door->all_tenants ? " of all tenants" : "", credential_role_names[caller->role],
	    door->all_tenants && !principal_reaches_all(caller) ? " for one tenant" : "");
}

bool
admit_caller(const struct scope *scope, enum access access, struct mg_error *error)
{
	if (!auth_is_current(scope->auth, scope->caller))
		return mg_fail(error, MG_UNAUTHENTICATED, "the credential is no longer valid");
	return admit_role(scope->caller, access, error);
}

bool
admit_work(struct engine *engine, struct mg_error *error)
{
	if (engine->lifecycle < LIFECYCLE_DRAINING)
		return true;
	engine->counters->rejections[REJECTED_DRAINING]++;
	return mg_fail(error, MG_DRAINING, "the server is draining");
}

static bool
owns_session(const struct scope *scope, const struct session *session, struct mg_error *error)
{
	return (session != NULL && session_belongs_to(session, scope->caller) &&
		   scope_covers(scope, &session_tenant(session)->id)) ||
	    mg_fail(error, MG_NOT_FOUND, "no such session");
}

/* A scratch tenant is nobody's: only its session, its cursors or its own job lead to it. */
static bool
reaches_tenant(const struct scope *scope, const struct tenant *tenant, struct mg_error *error)
{
	return (tenant != NULL &&
		   (tenant->scratch || principal_reaches(scope->caller, &tenant->id))) ||
	    mg_fail(error, MG_NOT_FOUND, "no such tenant");
}

struct session *
admit_session(const struct scope *scope, const char *text, struct mg_error *error)
{
	struct session *session = NULL;
	struct mg_id id;

	if (mg_id_parse(text, strlen(text), &id))
		session = session_find(scope->engine->sessions, &id);
	return admit_caller(scope, ACCESS_SESSION, error) && owns_session(scope, session, error)
	    ? session
	    : NULL;
}

struct session *
admit_new_session(const struct scope *scope, struct mg_error *error)
{
	return admit_caller(scope, ACCESS_SESSION, error) &&
		reaches_tenant(scope, scope->tenant, error)
	    ? session_open(scope->tenant, scope->caller, error)
	    : NULL;
}

static void
lower_timeout(struct query_spec *spec, double ms, const char *source)
{
	if (ms > 0 && ms < (double)spec->timeout_ms) {
		/* To the nearest: 0.07 s is a hair over 70 ms as a double. */
		spec->timeout_ms = MAX(llround(ms), 1);
		spec->timeout_source = source;
	}
}

/* The smallest of the request's (or the default) and every maximum that applies. */
static void
limit_time(const struct terms *terms, struct query_spec *spec)
{
	const struct settings *own = &spec->tenant->settings;
	bool migrating = spec->session != NULL && spec->caller->role == ROLE_ADMIN &&
	    session_migrates(spec->session, spec->job.op);

	if (migrating || job_kinds[spec->job.op].long_running) {
		if (terms->server_timeout && spec->job.op == MG_OP_UPKEEP)
			own = spec->tenant->engine->settings;
		spec->timeout_ms = own->max_migration_timeout;
		spec->timeout_source = "max_migration_timeout";
	} else {
		spec->timeout_ms = own->max_timeout;
		spec->timeout_source = "max_timeout";
		if (terms->timeout_ms <= 0)
			lower_timeout(spec, (double)own->default_timeout, "default_timeout");
	}
	if (spec->job.op != MG_OP_UPKEEP)
		lower_timeout(
		    spec, (double)spec->caller->max_timeout_ms, "the credential's max_timeout");
	lower_timeout(spec, terms->timeout_ms, NULL);
	lower_timeout(spec, terms->tighten_ms, NULL);
}

int64_t
admit_timeout_ms(const struct scope *scope, struct session *session, const struct terms *terms)
{
	struct query_spec spec = { .tenant =
				       session != NULL ? session_tenant(session) : scope->tenant,
		.caller = scope->caller,
		.session = session };

	if (spec.tenant != NULL)
		limit_time(terms, &spec);
	return spec.timeout_ms;
}

static void
limit_output(struct terms *terms, struct query_spec *spec)
{
	const struct settings *own = &spec->tenant->settings;
	struct mg_job *job = &spec->job;

	job->max_bytes = MIN(job->max_bytes, own->max_output_size);
	if (spec->caller->max_output_bytes > 0)
		job->max_bytes = MIN(job->max_bytes, spec->caller->max_output_bytes);
	/* A receipt is not output: a caller must always be able to learn of its write. But Hrana's
	 * keyed requests may also read, and so may one that reports its effects. */
	if (!mg_id_is_zero(&spec->key) && job->op != MG_OP_HRANA && !job->effects)
		job->max_bytes = INT32_MAX;
	job->max_rows = MIN(job->max_rows, own->max_output_rows);
	if (spec->caller->max_output_rows > 0)
		job->max_rows = MIN(job->max_rows, spec->caller->max_output_rows);
	if (job->page_rows == 0)
		return;
	job->page_rows = MIN(job->page_rows, job->max_rows);
	terms->page_bytes = MIN(MIN(terms->page_bytes, job->max_bytes), MAX_PAGE_BYTES);
	if (terms->page_tokens == 0)
		terms->page_tokens = tokens_in(terms->page_bytes);
	terms->page_tokens = MIN(terms->page_tokens, tokens_in(job->max_bytes));
	job->page_bytes = MIN(terms->page_bytes, BYTES_PER_TOKEN * terms->page_tokens);
}

/* They follow the items in memory, or stand alone there if the items are in a file. */
static bool
add_rules(const struct scope *scope, struct query_spec *spec, struct mg_error *error)
{
	const struct grant *grant =
	    &credential_find_id(scope->auth, &scope->caller->credential)->grant;

	spec->job.rules_size = (uint32_t)strlen(grant->rules) + 1;
	spec->job.rules_since_ms = grant->created_at_ms;
	spec->payload.size += spec->job.rules_size;
	return mg_buffer_add(&spec->payload.items, grant->rules, spec->job.rules_size) ||
	    mg_fail(error, MG_OUT_OF_MEMORY, "the server is out of memory");
}

struct query *
admit(const struct scope *scope, struct terms *terms, struct query_spec *spec)
{
	const struct job_kind *kind = &job_kinds[spec->job.op];
	struct mg_error error;

	spec->caller = scope->caller;
	if (spec->session != NULL)
		spec->tenant = session_tenant(spec->session);
	else if (spec->tenant == NULL)
		spec->tenant = scope->tenant;
	if (!admit_caller(scope, kind->access, &error) ||
	    !((spec->workerless && terms->while_draining) || admit_work(scope->engine, &error)) ||
	    !(spec->session == NULL || owns_session(scope, spec->session, &error)) ||
	    !reaches_tenant(scope, spec->tenant, &error) ||
	    (spec->caller->has_rules && !add_rules(scope, spec, &error))) {
		query_refuse(spec, &error);
		return NULL;
	}
	spec->job.read_only |= spec->caller->role == ROLE_READ;
	spec->job.rows_only |= spec->caller->role == ROLE_DATA || spec->caller->has_rules;
	spec->job.follows_copies = credential_rules_reach(scope->auth, &spec->tenant->id);
	limit_time(terms, spec);
	if (!kind->unlimited)
		limit_output(terms, spec);
	/* It does not wait for the session's other requests. */
	if (spec->workerless)
		spec->session = NULL;
	return query_submit(spec);
}
