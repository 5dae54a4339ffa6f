/* /admin/tokens and /admin/users. */
#include <bsd/string.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/api/json.h"
#include "protocol/system/datadir.h"
#include "supervisor/front/admin/audit.h"
#include "supervisor/front/admin/listing.h"
#include "supervisor/front/admin/terms.h"
#include "supervisor/net/routes.h"
#include "supervisor/server.h"
#include "supervisor/service/credentials/password.h"
#include "supervisor/store/catalog/folder.h"
#include "supervisor/store/catalog/move.h"

/* One change to the credentials: one goes, one comes, or for a new password both. */
struct edit {
	struct change change;
	struct request *request;
	const char *event;
	struct grant grant; /* the one that comes, or else the one that goes */
	struct mg_id going; /* zero for none */
	struct credential *coming;
	char token[TOKEN_TEXT_SIZE];
};

struct row {
	struct grant grant;
	char tenant[MG_NAME_SIZE];
};

static void
edit_end(struct edit *edit, const struct mg_error *error)
{
	if (error != NULL)
		audit_refuse(edit->request, error);
	credential_free(edit->coming);
	sodium_memzero(edit->token, sizeof edit->token);
	free(edit);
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
		mg_fail(
		    error, MG_CONSTRAINT_FAILED, "another request has just changed or removed it"));
}

static bool
apply_edit(struct change *change, sqlite3 *db)
{
	const struct edit *edit = CONTAINER_OF(change, struct edit, change);
	struct mg_error *error = &change->error;

	if (!move_check_row(&edit->grant.principal.tenant, db, error))
		return false;
	if (!mg_id_is_zero(&edit->going) && !remove_row(edit, db, error))
		return false;
	if (edit->coming == NULL || grant_insert(&edit->grant, db, error))
		return true;
	if (sqlite3_extended_errcode(db) == SQLITE_CONSTRAINT_FOREIGNKEY)
		return mg_fail(error, MG_QUERY_NOT_FOUND, "the tenant has just been dropped");
	if (sqlite3_extended_errcode(db) == SQLITE_CONSTRAINT_UNIQUE)
		return mg_fail(
		    error, MG_CONSTRAINT_FAILED, "the user name \"%s\" is taken", edit->grant.name);
	return false;
}

static void
edit_committed(struct change *change)
{
	struct edit *edit = CONTAINER_OF(change, struct edit, change);
	struct request *request = edit->request;
	const struct grant *grant = &edit->grant;
	struct credential *going = credential_find_id(request->server, &edit->going);
	const char *tenant = terms_tenant_name(request->server, grant);
	json_t *body;

	if (change->error.code != MG_OK) {
		edit_end(edit, &change->error);
		return;
	}
	audit(request, edit->event, "id=%s tenant=%s role=%s name=%s",
	    mg_id_format(&grant->principal.credential).text, tenant != NULL ? tenant : "*",
	    credential_role_names[grant->principal.role], grant->name);
	body = terms_describe(grant, tenant);
	if (edit->token[0] != '\0' &&
	    json_object_set_new(body, "token", json_string(edit->token)) == -1) {
		json_decref(body);
		body = NULL;
	}
	if (going != NULL)
		credential_revoke(going);
	if (edit->coming != NULL)
		credential_list(edit->coming);
	edit->coming = NULL;
	reply_header(request, "Cache-Control", "no-store");
	reply_json(request, mg_id_is_zero(&edit->going) ? 201 : 200, body);
	edit_end(edit, NULL);
}

/* Replies if it returns NULL. */
static struct edit *
edit_new(struct request *request, const char *event, enum credential_kind kind)
{
	struct edit *edit = malloc(sizeof *edit);

	if (edit == NULL)
		reply_json(request, 500, NULL);
	else
		*edit = (struct edit){ .change = { .apply = apply_edit, .done = edit_committed },
			.request = request,
			.event = event,
			.grant.kind = kind };
	return edit;
}

static void
submit_coming(struct edit *edit)
{
	struct server *server = edit->request->server;

	if (!auth_current(server, &edit->request->caller))
		edit_end(
		    edit, &(struct mg_error){ MG_NOT_AUTHORIZED, "your credential has ended" });
	else if ((edit->coming = credential_new(server, &edit->grant)) == NULL)
		edit_end(edit, &(struct mg_error){ MG_QUERY_FAILED, "out of memory" });
	else
		catalog_submit(server->catalog, &edit->change);
}

/* Makes the credential that the path names the one that goes. */
static bool
find_going(struct edit *edit, struct mg_error *error)
{
	const struct request *request = edit->request;
	enum credential_kind kind = edit->grant.kind;
	const struct credential *found = NULL;
	const char *name = request->params[0];
	struct mg_id id;

	if (kind == CREDENTIAL_USER)
		found = credential_find(request->server, kind, name, strlen(name));
	else if (mg_id_parse(name, strlen(name), &id))
		found = credential_find_id(request->server, &id);
	if (found == NULL || found->grant.kind != kind ||
	    !principal_reaches(&request->caller, &found->grant.principal.tenant))
		return mg_fail(error, MG_QUERY_NOT_FOUND, "no such %s: %.80s",
		    credential_kind_names[kind], name);
	edit->grant = found->grant;
	edit->going = found->grant.principal.credential;
	return true;
}

static void
remove_credential(struct request *request, const char *event, enum credential_kind kind)
{
	struct edit *edit = edit_new(request, event, kind);
	struct mg_error error;

	if (edit == NULL)
		return;
	if (find_going(edit, &error))
		catalog_submit(request->server->catalog, &edit->change);
	else
		edit_end(edit, &error);
}

static void
password_hashed(void *arg, const char *hash)
{
	struct edit *edit = arg;

	if (hash == NULL) {
		edit_end(
		    edit, &(struct mg_error){ MG_QUERY_FAILED, "could not hash the password" });
		return;
	}
	strlcpy(edit->grant.hash, hash, sizeof edit->grant.hash);
	/* A new password is a new credential of the same owner, which ends what the old one began.
	 */
	edit->grant.principal.credential = mg_id_random();
	submit_coming(edit);
}

static bool
start_hashing(struct edit *edit, const json_t *body, struct mg_error *error)
{
	const char *password = mg_json_cstring(mg_json_get(body, "password"));

	if (password == NULL || password[0] == '\0' || strlen(password) > PASSWORD_MAX)
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS,
		    "a password is 1 to %d bytes of text", PASSWORD_MAX);
	return password_hash(edit->request->server, password, password_hashed, edit) ||
	    mg_fail(error, MG_QUERY_REGISTRY_FULL, "too many passwords are being set; try again");
}

static bool
start_token(struct edit *edit, json_t *body, struct mg_error *error)
{
	if (!terms_read(&edit->grant, edit->request, body, error))
		return false;
	grant_make_token(&edit->grant, edit->token);
	submit_coming(edit);
	return true;
}

static bool
start_user(struct edit *edit, json_t *body, struct mg_error *error)
{
	edit->grant.principal.owner = mg_id_random();
	return terms_read(&edit->grant, edit->request, body, error) &&
	    start_hashing(edit, body, error);
}

/* Who sets a password can log in with it, so the user must hold no more than the caller. */
static bool
start_password(struct edit *edit, json_t *body, struct mg_error *error)
{
	return find_going(edit, error) && terms_within_caller(&edit->grant, edit->request, error) &&
	    start_hashing(edit, body, error);
}

static void
add_credential(struct request *request, const char *event, enum credential_kind kind,
    bool (*start)(struct edit *, json_t *body, struct mg_error *))
{
	json_t *body = request_json(request);
	struct mg_error error;
	struct edit *edit;

	if (body != NULL && (edit = edit_new(request, event, kind)) != NULL &&
	    !start(edit, body, &error))
		edit_end(edit, &error);
	json_decref(body);
}

static json_t *
describe_row(const void *arg)
{
	const struct row *row = arg;

	return terms_describe(
	    &row->grant, mg_id_is_zero(&row->grant.principal.tenant) ? NULL : row->tenant);
}

static int
compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	int order = strcmp(a->tenant, b->tenant);

	if (order == 0)
		order = strcmp(a->grant.name, b->grant.name);
	return order != 0 ? order
			  : (a->grant.created_at_ms > b->grant.created_at_ms) -
		(a->grant.created_at_ms < b->grant.created_at_ms);
}

static void
list_credentials(struct request *request, enum credential_kind kind)
{
	static const struct listing_type type = { sizeof(struct row), .describe = describe_row };
	const char *name = request_argument(request, "tenant");
	const struct mg_id *scope =
	    principal_runs_server(&request->caller) ? NULL : &request->caller.tenant;
	struct credential *credential = NULL;
	struct mg_buffer rows = { 0 };
	const struct tenant *tenant;
	struct mg_error error;

	if (name != NULL) {
		if ((tenant = audit_tenant(request, name, &error)) == NULL) {
			audit_refuse(request, &error);
			return;
		}
		scope = &tenant->id;
	}
	while ((credential = credential_next(request->server, scope, credential)) != NULL) {
		struct row row = { .grant = credential->grant };

		if (row.grant.kind != kind)
			continue;
		if ((name = terms_tenant_name(request->server, &row.grant)) != NULL)
			strlcpy(row.tenant, name, sizeof row.tenant);
		mg_buffer_add(&rows, &row, sizeof row);
	}
	listing_reply(request, &type, &rows, compare_rows);
}

static void
list_tokens(struct request *request)
{
	list_credentials(request, CREDENTIAL_TOKEN);
}

static void
create_token(struct request *request)
{
	add_credential(request, "token-created", CREDENTIAL_TOKEN, start_token);
}

static void
revoke_token(struct request *request)
{
	remove_credential(request, "token-revoked", CREDENTIAL_TOKEN);
}

static void
list_users(struct request *request)
{
	list_credentials(request, CREDENTIAL_USER);
}

static void
create_user(struct request *request)
{
	add_credential(request, "user-created", CREDENTIAL_USER, start_user);
}

static void
set_password(struct request *request)
{
	add_credential(request, "user-password-set", CREDENTIAL_USER, start_password);
}

static void
drop_user(struct request *request)
{
	remove_credential(request, "user-dropped", CREDENTIAL_USER);
}

const struct route credential_routes[] = {
	{ "GET", "/admin/tokens", ACCESS_TENANT_ADMIN, list_tokens, 0 },
	{ "POST", "/admin/tokens", ACCESS_TENANT_ADMIN, create_token, 0 },
	{ "DELETE", "/admin/tokens/{id}", ACCESS_TENANT_ADMIN, revoke_token, 0 },
	{ "GET", "/admin/users", ACCESS_TENANT_ADMIN, list_users, 0 },
	{ "POST", "/admin/users", ACCESS_TENANT_ADMIN, create_user, 0 },
	{ "POST", "/admin/users/{name}/password", ACCESS_TENANT_ADMIN, set_password, 0 },
	{ "DELETE", "/admin/users/{name}", ACCESS_TENANT_ADMIN, drop_user, 0 },
	{ 0 },
};
