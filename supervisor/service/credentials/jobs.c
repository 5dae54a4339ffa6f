#include "supervisor/service/credentials/jobs.h"

#include <bsd/string.h>
#include <errno.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/text/rules.h"
#include "protocol/text/text.h"
#include "supervisor/engine/history/cause.h"
#include "supervisor/service/credentials/private.h"
#include "supervisor/service/job.h"

/* The most that anyone but the server's admin can bring a tenant to: they all take mgd's memory. */
#define MOST_PER_TENANT 1000

/* The state of the job: one credential goes, one comes, or for a new password both. */
struct edit {
	const char *event;
	struct grant grant; /* the one that comes, or else the one that goes */
	struct mg_id going; /* zero for none */
	struct credential *coming;
	char token[TOKEN_TEXT_SIZE];
	char rules[MG_RULES_MAX + 1]; /* the grant's */
};

const char *
grant_tenant_name(const struct admin *admin, const struct grant *grant)
{
	const struct tenant *tenant;

	if (mg_id_is_zero(&grant->principal.tenant))
		return NULL;
	tenant = tenant_find_id(admin->engine, &grant->principal.tenant);
	return tenant != NULL ? tenant->name : "";
}

static bool
remove_row(const struct edit *edit, sqlite3 *db, struct mg_error *error)
{
	if (edit->grant.from_file)
		return (unlink(MG_FILE_TOKEN) == 0 || errno == ENOENT ||
			   mg_fail_errno(error, "could not remove " MG_FILE_TOKEN)) &&
		    folder_sync(".", error);
	return grant_delete(&edit->going, db, error) &&
	    (sqlite3_changes(db) == 1 ||
		mg_fail(error, MG_BUSY, "another request has just changed or removed it"));
}

static bool
apply_edit(struct change *change, sqlite3 *db)
{
	const struct edit *edit = job_of(change)->state;
	struct mg_error *error = &change->error;

	if (!move_check_row(&edit->grant.principal.tenant, db, error))
		return false;
	if (!mg_id_is_zero(&edit->going) && !remove_row(edit, db, error))
		return false;
	if (edit->coming == NULL || grant_insert(&edit->grant, db, error))
		return true;
	if (sqlite3_extended_errcode(db) == SQLITE_CONSTRAINT_FOREIGNKEY)
		return mg_fail(error, MG_NOT_FOUND, "the tenant has just been dropped");
	if (sqlite3_extended_errcode(db) == SQLITE_CONSTRAINT_UNIQUE)
		return mg_fail(error, MG_EXISTS, "the user name \"%s\" is taken", edit->grant.name);
	return false;
}

static void
edit_committed(struct admin_job *job)
{
	struct edit *edit = job->state;
	const struct grant *grant = job->grant = &edit->grant;
	struct credential *going = credential_find_id(job->admin->auth, &edit->going);
	const char *tenant = grant_tenant_name(job->admin, grant);

	audit(&job->caller, edit->event, "id=%s tenant=%s role=%s name=%s",
	    mg_id_format(&grant->principal.credential).text, tenant != NULL ? tenant : "*",
	    credential_role_names[grant->principal.role], grant->name);
	if (going != NULL)
		credential_revoke(going);
	if (edit->coming != NULL)
		credential_list(edit->coming);
	edit->coming = NULL;
	job_end(job);
}

static void
release(struct admin_job *job)
{
	struct edit *edit = job->state;

	credential_free(edit->coming);
	sodium_memzero(edit->token, sizeof edit->token);
}

/* This, and each function below that can fail, ends the job if it does. */
static struct edit *
edit_new(struct admin_job *job, const char *event)
{
	struct edit *edit;

	if (!job_permit(job, ACCESS_PROVISION, 0) ||
	    (edit = job_state(job, sizeof *edit, release)) == NULL)
		return NULL;
	edit->event = event;
	return edit;
}

static void
keep_rules(struct edit *edit, const char *rules)
{
	strlcpy(edit->rules, rules != NULL ? rules : "", sizeof edit->rules);
	edit->grant.rules = rules != NULL ? edit->rules : NULL;
}

static void
commit_coming(struct admin_job *job)
{
	struct edit *edit = job->state;

	if (!auth_is_current(job->admin->auth, &job->caller))
		job_fail(job, MG_FORBIDDEN, "your credential has ended");
	else if ((edit->coming = credential_new(job->admin->auth, &edit->grant)) == NULL)
		job_fail(job, MG_OUT_OF_MEMORY, "out of memory");
	else
		job_commit(job, apply_edit, edit_committed);
}

/* A new password is a new credential of the same owner, which ends what the old one began. */
static void
password_hashed(void *arg, const char *hash)
{
	struct admin_job *job = arg;
	struct edit *edit = job->state;

	if (hash == NULL) {
		job_fail(job, MG_QUERY_FAILED, "could not hash the password");
		return;
	}
	strlcpy(edit->grant.hash, hash, sizeof edit->grant.hash);
	edit->grant.principal.credential = mg_id_random();
	commit_coming(job);
}

static void
hash_password(struct admin_job *job, const char *password)
{
	if (password == NULL || password[0] == '\0' || strlen(password) > PASSWORD_MAX)
		job_fail(job, MG_INVALID, "a password is 1 to %d bytes of text", PASSWORD_MAX);
	else if (!password_hash(job->admin->auth, password, password_hashed, job))
		job_fail(job, MG_TOO_MANY, "too many passwords are being set; try again");
}

/* A name is used in "USER:PASSWORD", in paths, in log lines and on terminals. */
static bool
name_valid(const char *name)
{
	struct mg_buffer escaped = { 0 };
	size_t length = strlen(name);
	bool valid;

	if (length == 0 || length >= MG_NAME_SIZE || strpbrk(name, ":/=\\") != NULL ||
	    strchr(". -", name[0]) != NULL || name[length - 1] == ' ')
		return false;
	mg_text_escape(&escaped, name, length);
	valid = !escaped.failed && strcmp(escaped.data, name) == 0;
	mg_buffer_free(&escaped);
	return valid;
}

static bool
set_name(struct admin_job *job, struct grant *grant, const char *name)
{
	if (name == NULL && grant->kind == CREDENTIAL_TOKEN)
		return true;
	if (name == NULL || !name_valid(name))
		return job_fail(job, MG_INVALID,
		    "a name is 1 to %d bytes of printable text without : / = or \\,"
		    " and starts with no dot, dash or space",
		    MG_NAME_SIZE - 1);
	strlcpy(grant->name, name, sizeof grant->name);
	return true;
}

static bool
set_tenant(struct admin_job *job, struct grant *grant, const struct new_credential *wanted)
{
	bool own = !principal_reaches_all(&job->caller);
	const struct tenant *tenant;

	if (wanted->all_tenants ? wanted->tenant != NULL : wanted->tenant == NULL && !own)
		return job_fail(job, MG_INVALID, "give either tenant or all_tenants");
	if (wanted->all_tenants && own)
		return job_fail(job, MG_FORBIDDEN,
		    "only an admin of all tenants can make a credential for all tenants");
	grant->principal.tenant = job->caller.tenant;
	if (wanted->tenant == NULL)
		return true;
	if ((tenant = admin_find_tenant(job->admin, &job->caller, wanted->tenant, &job->error)) ==
	    NULL) {
		job_end(job);
		return false;
	}
	/* Sign-up code must not give a new customer a tenant that another one can read. */
	if (job->caller.role == ROLE_PROVISION && tenant_has_parent(tenant))
		return job_fail(job, MG_FORBIDDEN,
		    "tenant \"%s\" is a clone that another tenant's admin has made", tenant->name);
	grant->principal.tenant = tenant->id;
	return true;
}

static int64_t
caller_expiry(const struct admin_job *job)
{
	const struct credential *own =
	    credential_find_id(job->admin->auth, &job->caller.credential);

	return own != NULL ? own->grant.expires_at_ms : 0;
}

static bool
within(struct admin_job *job, int64_t wanted, int64_t own, const char *what)
{
	return own == 0 || (wanted != 0 && wanted <= own) ||
	    job_fail(job, MG_FORBIDDEN, "its %s would go beyond that of your own credential", what);
}

static bool
within_caller(struct admin_job *job, const struct grant *grant)
{
	const struct principal *wanted = &grant->principal, *own = &job->caller;

	if (!grant_managed_by(grant, own))
		return job_fail(job, MG_FORBIDDEN,
		    "the role provision can make only tokens for one tenant, with the role read, data "
		    "or write");
	return within(job, wanted->max_timeout_ms, own->max_timeout_ms, "max_timeout") &&
	    within(job, wanted->max_output_rows, own->max_output_rows, "max_output_rows") &&
	    within(job, wanted->max_output_bytes, own->max_output_bytes, "max_output_size") &&
	    within(job, wanted->max_running, own->max_running, "max_running") &&
	    within(job, grant->expires_at_ms, caller_expiry(job), "expiry");
}

static bool
has_room(struct admin_job *job, const struct grant *grant)
{
	struct credential *credential = NULL;

	if (principal_runs_server(&job->caller))
		return true;
	for (int count = 0; count < MOST_PER_TENANT; count++)
		if ((credential = credential_next(
			 job->admin->auth, &grant->principal.tenant, credential)) == NULL)
			return true;
	return job_fail(job, MG_CONSTRAINT_FAILED,
	    "the tenant has %d credentials, and only an admin of all tenants can give it more; revoke some",
	    MOST_PER_TENANT);
}

void
admin_add_credential(struct admin_job *job, const struct new_credential *wanted)
{
	struct edit *edit =
	    edit_new(job, wanted->kind == CREDENTIAL_USER ? "user-created" : "token-created");
	struct grant *grant;
	struct mg_error cause;

	if (edit == NULL)
		return;
	grant = &edit->grant;
	grant->kind = wanted->kind;
	grant->principal.role = wanted->role;
	grant->principal.max_timeout_ms =
	    wanted->max_timeout_ms != 0 ? wanted->max_timeout_ms : job->caller.max_timeout_ms;
	grant->principal.max_output_rows =
	    wanted->max_output_rows != 0 ? wanted->max_output_rows : job->caller.max_output_rows;
	grant->principal.max_output_bytes =
	    wanted->max_output_bytes != 0 ? wanted->max_output_bytes : job->caller.max_output_bytes;
	grant->principal.max_running =
	    wanted->max_running != 0 ? wanted->max_running : job->caller.max_running;
	grant->created_at_ms = mg_unix_ms();
	grant->expires_at_ms =
	    wanted->life_ms != 0 ? grant->created_at_ms + wanted->life_ms : caller_expiry(job);
	keep_rules(edit, wanted->rules);
	if (!grant_rules_valid(grant)) {
		job_fail(job, MG_INVALID, "allow and deny need the role read, data or write");
		return;
	}
	if (!set_name(job, grant, wanted->name) || !set_tenant(job, grant, wanted) ||
	    !within_caller(job, grant) || !has_room(job, grant))
		return;
	if (grant->kind == CREDENTIAL_USER) {
		grant->principal.owner = mg_id_random();
		hash_password(job, wanted->password);
	} else if (!replicate_takes_writes(job->admin->engine, &cause)) {
		/* Or it would exist, and nobody be told it. */
		job_fail(job, cause.code, "%s",
		    archive_cause(&job->caller, cause.message, ARCHIVE_UNWRITABLE));
	} else {
		grant_make_token(grant, edit->token);
		job->token = edit->token;
		commit_coming(job);
	}
}

/* Makes the credential of that name the one that goes. */
static bool
find_going(struct admin_job *job, enum credential_kind kind, const char *name)
{
	const struct credential *found = NULL;
	struct edit *edit = job->state;
	struct mg_id id;

	if (kind == CREDENTIAL_USER)
		found = credential_find(job->admin->auth, kind, name, strlen(name));
	else if (mg_id_parse(name, strlen(name), &id))
		found = credential_find_id(job->admin->auth, &id);
	if (found == NULL || found->grant.kind != kind ||
	    !principal_reaches(&job->caller, &found->grant.principal.tenant) ||
	    !grant_managed_by(&found->grant, &job->caller))
		return job_fail(
		    job, MG_NOT_FOUND, "no such %s: %.80s", credential_kind_names[kind], name);
	edit->grant = found->grant;
	keep_rules(edit, found->grant.rules);
	edit->going = found->grant.principal.credential;
	return true;
}

/* Who sets a password can log in with it, so the user must hold no more than the caller. */
void
admin_set_password(struct admin_job *job, const char *user, const char *password)
{
	const struct edit *edit = edit_new(job, "user-password-set");

	if (edit != NULL && find_going(job, CREDENTIAL_USER, user) &&
	    within_caller(job, &edit->grant))
		hash_password(job, password);
}

void
admin_revoke(struct admin_job *job, enum credential_kind kind, const char *name)
{
	if (edit_new(job, kind == CREDENTIAL_USER ? "user-dropped" : "token-revoked") != NULL &&
	    find_going(job, kind, name))
		job_commit(job, apply_edit, edit_committed);
}
