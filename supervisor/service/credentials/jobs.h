/* supervisor/service/credentials/jobs.h: making and revoking credentials. See service/admin.h.
 * These jobs have no tenant, and their result is the grant that came or went.
 * Invariant: no admin hands out more than it holds itself. */
#pragma once
#include "supervisor/service/admin.h"
#include "supervisor/service/credentials/credential.h"

struct new_credential {
	enum credential_kind kind;
	const char *name; /* may be NULL for a token */
	const char *password; /* a user's */
	const char *tenant; /* NULL for the caller's own, or for all */
	bool all_tenants;
	enum role role;
	const char *rules; /* NULL for none */
	/* 0 for the same as the caller's. */
	int64_t max_timeout_ms, max_output_rows, max_output_bytes, max_running, life_ms;
};

/* A token's text is a result too. */
void admin_add_credential(struct admin_job *, const struct new_credential *);
void admin_set_password(struct admin_job *, const char *user, const char *password);
/* By a user's name, or a token's id. */
void admin_revoke(struct admin_job *, enum credential_kind, const char *name);

/* The name of the grant's tenant: NULL for all tenants, and empty if it has just gone. */
const char *grant_tenant_name(const struct admin *, const struct grant *);
