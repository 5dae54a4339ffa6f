/* supervisor/service/admission.h: the rules that every request passes, whatever its protocol.
 * admit() is a front end's only way to run a job, and applies every rule itself. The functions
 * after it are its parts, for requests that run no job, or that must learn of a refusal early. */
#pragma once
#include "supervisor/engine/query/submit.h"

#define BYTES_PER_TOKEN 4

/* Who is asking, and about which tenant. */
struct scope {
	struct engine *engine;
	struct auth *auth;
	const struct principal *caller;
	struct tenant *tenant; /* from admit_tenant(); NULL only for a request that needs none */
	bool tenant_named; /* so the request reaches only that tenant's queries and sessions */
};

/* What a request asks for, beside the limits in its job. */
struct terms {
	double timeout_ms; /* in place of default_timeout, unless it is 0 */
	double tighten_ms; /* can only lower the timeout; 0 for none */
	int64_t page_bytes, page_tokens; /* admit() leaves the effective ones here */
	bool while_draining; /* a workerless job that is answered even then */
	bool server_timeout; /* upkeep that runs by the server's timeout, not the tenant's */
};

/* Checks the credential, the role, the scope and that the server is serving; sets the spec's
 * caller, timeout and limits, and its tenant unless it has one; and submits it, which checks the
 * tenant's state and room. Returns as query_submit() does: a refusal too goes to done(). */
struct query *admit(const struct scope *, struct terms *, struct query_spec *);

/* Lends the tenant of that name, or for NULL the credential's own or else the default one. Gives
 * NULL for another's tenant, exactly as for one that does not exist. */
struct tenant *admit_tenant(struct engine *, const struct principal *, const char *name);
bool admit_role(const struct principal *, enum access, struct mg_error *);
/* The role, and that the credential has been neither revoked nor outlived. */
bool admit_caller(const struct scope *, enum access, struct mg_error *);
/* The timeout that admit() would give to SQL with these terms, or 0 if it has no tenant. */
int64_t admit_timeout_ms(const struct scope *, struct session *, const struct terms *);
/* Whether the server takes new work. */
bool admit_work(struct engine *, struct mg_error *);
/* Lends the caller's own session whose id is this text. */
struct session *admit_session(const struct scope *, const char *id, struct mg_error *);
struct session *admit_new_session(const struct scope *, struct mg_error *);

static inline bool
scope_covers(const struct scope *scope, const struct mg_id *tenant)
{
	return !scope->tenant_named || mg_id_equal(&scope->tenant->id, tenant);
}

static inline int64_t
tokens_in(int64_t bytes)
{
	return (bytes + BYTES_PER_TOKEN - 1) / BYTES_PER_TOKEN;
}
