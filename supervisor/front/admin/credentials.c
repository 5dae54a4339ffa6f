/* /admin/tokens and /admin/users. */
#include <bsd/string.h>
#include <inttypes.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "protocol/text/rules.h"
#include "supervisor/front/admin/common.h"
#include "supervisor/front/admin/listing.h"
#include "supervisor/service/credentials/jobs.h"

#define TERMS \
	"name", "tenant", "all_tenants", "role", "expires_in_ms", "max_timeout_ms", \
	    "max_output_rows", "max_output_bytes", "max_running", "allow", "deny"
#define CENTURY_MS (INT64_C(36500) * 24 * 60 * 60 * 1000)

struct row {
	struct grant grant; /* with a copy of its rules */
	char tenant[MG_NAME_SIZE];
};

static enum credential_kind
kind_of(const struct request *request)
{
	return strstr(request->route->path, "/users") != NULL ? CREDENTIAL_USER : CREDENTIAL_TOKEN;
}

static json_t *
amount_or_null(int64_t amount)
{
	return amount != 0 ? json_integer(amount) : json_null();
}

static json_t *
describe_rules(const char *rules, bool allows)
{
	json_t *list = json_array();
	struct mg_rule rule;

	while (rules != NULL && mg_rules_next(&rules, &rule))
		if (rule.allows == allows)
			list = json_appended(list, json_stringn(rule.text, rule.length));
	if (list == NULL || json_array_size(list) > 0)
		return list;
	json_decref(list);
	return json_null();
}

/* The name is NULL for all tenants. */
static json_t *
describe_grant(const struct grant *grant, const char *tenant_name)
{
	const struct principal *principal = &grant->principal;

	return json_pack("{s:o, s:s?, s:s?, s:s, s:I, s:o, s:b, s:o, s:o, s:o, s:o, s:o, s:o}",
	    "id", mg_json_id(&principal->credential), "name",
	    grant->name[0] != '\0' ? grant->name : NULL, "tenant", tenant_name, "role",
	    credential_role_names[principal->role], "created_at_ms",
	    (json_int_t)grant->created_at_ms, "expires_at_ms", amount_or_null(grant->expires_at_ms),
	    "expired", grant_expired(grant), "max_timeout_ms",
	    amount_or_null(principal->max_timeout_ms), "max_output_rows",
	    amount_or_null(principal->max_output_rows), "max_output_bytes",
	    amount_or_null(principal->max_output_bytes), "max_running",
	    amount_or_null(principal->max_running), "allow", describe_rules(grant->rules, true),
	    "deny", describe_rules(grant->rules, false));
}

static void
reply_grant(struct admin_job *job, unsigned status)
{
	if (!job_succeeded(job))
		return;
	reply_header(job->arg, "Cache-Control", "no-store");
	reply_json(job->arg, status,
	    json_merged(describe_grant(job->grant, grant_tenant_name(job->admin, job->grant)),
		json_pack("{s:s*}", "token", job->token)));
}

static void
reply_made(struct admin_job *job)
{
	reply_grant(job, 201);
}

static void
reply_changed(struct admin_job *job)
{
	reply_grant(job, 200);
}

/* Leaves *out alone if the member is absent. */
static bool
read_amount(json_t *body, const char *key, int64_t most, int64_t *out, struct mg_error *error)
{
	const json_t *value = mg_json_get(body, key);

	if (value == NULL)
		return true;
	*out = json_integer_value(value);
	return (*out >= 1 && *out <= most) ||
	    mg_fail(error, MG_INVALID, "%s must be a whole number from 1 to %" PRId64, key, most);
}

static bool
read_terms(json_t *body, struct new_credential *wanted, struct mg_error *error)
{
	const json_t *name = mg_json_get(body, "name"), *role = mg_json_get(body, "role");
	const json_t *tenant = mg_json_get(body, "tenant"), *all = mg_json_get(body, "all_tenants");

	/* A name that is not text is refused as an empty one is. */
	if ((wanted->name = mg_json_cstring(name)) == NULL && name != NULL)
		wanted->name = "";
	wanted->password = mg_json_cstring(mg_json_get(body, "password"));
	wanted->tenant = mg_json_cstring(tenant);
	wanted->all_tenants = json_is_true(all);
	if ((tenant != NULL && wanted->tenant == NULL) || (all != NULL && !json_is_boolean(all)))
		return mg_fail(
		    error, MG_INVALID, "tenant must be a string, and all_tenants a boolean");
	if (role != NULL && !grant_role(mg_json_cstring(role), &wanted->role))
		return mg_fail(error, MG_INVALID,
		    "role must be read, data, write, monitor, provision or admin");
	return read_amount(body, "max_timeout_ms", CENTURY_MS, &wanted->max_timeout_ms, error) &&
	    read_amount(
		body, "max_output_rows", MG_JSON_MAX_SAFE, &wanted->max_output_rows, error) &&
	    read_amount(
		body, "max_output_bytes", MG_JSON_MAX_SAFE, &wanted->max_output_bytes, error) &&
	    read_amount(body, "max_running", MG_JSON_MAX_SAFE, &wanted->max_running, error) &&
	    read_amount(body, "expires_in_ms", CENTURY_MS, &wanted->life_ms, error);
}

/* An empty list to allow is refused: it would be taken for no list, and so allow everything. */
static bool
read_rules(json_t *body, bool allows, struct mg_buffer *rules, struct mg_error *error)
{
	const json_t *list = mg_json_get(body, allows ? "allow" : "deny");

	if (list != NULL && !json_is_array(list))
		return mg_rules_add(rules, allows, NULL, error);
	if (list != NULL && allows && json_array_size(list) == 0)
		return mg_fail(
		    error, MG_INVALID, "allow must name a table or a column, or be null");
	for (size_t i = 0; i < json_array_size(list); i++)
		if (!mg_rules_add(rules, allows, mg_json_cstring(json_array_get(list, i)), error))
			return false;
	return true;
}

static void
add_credential(struct request *request)
{
	struct new_credential wanted = { .kind = kind_of(request), .role = ROLE_WRITE };
	json_auto_t *body = request_json(request);
	MG_AUTO_BUFFER rules = { 0 };
	struct admin_job *job;
	struct mg_error error;

	if (body == NULL)
		return;
	if (!read_terms(body, &wanted, &error) || !read_rules(body, true, &rules, &error) ||
	    !read_rules(body, false, &rules, &error)) {
		reply_error(request, &error);
	} else if ((job = request_job(request, NULL, reply_made)) != NULL) {
		wanted.rules = rules.data;
		admin_add_credential(job, &wanted);
	}
}

static void
remove_credential(struct request *request)
{
	struct admin_job *job = request_job(request, NULL, reply_changed);

	if (job != NULL)
		admin_revoke(job, kind_of(request), request->params[0]);
}

static json_t *
describe_row(const void *arg)
{
	const struct row *row = arg;

	return describe_grant(
	    &row->grant, mg_id_is_zero(&row->grant.principal.tenant) ? NULL : row->tenant);
}

static void
release_row(void *row)
{
	free((void *)((struct row *)row)->grant.rules);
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
list_credentials(struct request *request)
{
	static const struct listing_type type = { sizeof(struct row), .describe = describe_row,
		.release = release_row };
	const struct admin *admin = request->service->admin;
	const char *name = request_argument(request, "tenant");
	struct credential *credential = NULL;
	struct mg_buffer rows = { 0 };
	const struct tenant *tenant = NULL;
	struct mg_error error;

	if (name != NULL &&
	    (tenant = admin_find_tenant(admin, &request->caller, name, &error)) == NULL) {
		reply_error(request, &error);
		return;
	}
	while ((credential = admin_next_credential(admin, &request->caller, tenant, credential)) !=
	    NULL) {
		struct row row = { .grant = credential->grant };

		if (row.grant.kind != kind_of(request) ||
		    !grant_managed_by(&row.grant, &request->caller))
			continue;
		if ((name = grant_tenant_name(admin, &row.grant)) != NULL)
			strlcpy(row.tenant, name, sizeof row.tenant);
		if (row.grant.rules != NULL)
			rows.failed |= (row.grant.rules = strdup(row.grant.rules)) == NULL;
		if (!mg_buffer_add(&rows, &row, sizeof row))
			release_row(&row);
	}
	listing_reply(
	    request, &type, &rows, (struct listing_order){ .compare = compare_rows }, SIZE_MAX);
}

static void
set_password(struct request *request)
{
	json_auto_t *body = request_json(request);
	struct admin_job *job;

	if (body != NULL && (job = request_job(request, NULL, reply_changed)) != NULL)
		admin_set_password(
		    job, request->params[0], mg_json_cstring(mg_json_get(body, "password")));
}

const struct route credential_routes[] = {
	{ "GET", "/admin/tokens", ACCESS_PROVISION, list_credentials,
	    .arguments = NAMES("tenant") },
	{ "POST", "/admin/tokens", ACCESS_PROVISION, add_credential, .keys = NAMES(TERMS) },
	{ "DELETE", "/admin/tokens/{id}", ACCESS_PROVISION, .handle = remove_credential },
	{ "GET", "/admin/users", ACCESS_TENANT_ADMIN, list_credentials,
	    .arguments = NAMES("tenant") },
	{ "POST", "/admin/users", ACCESS_TENANT_ADMIN, add_credential,
	    .keys = NAMES(TERMS, "password") },
	{ "POST", "/admin/users/{name}/password", ACCESS_TENANT_ADMIN, set_password,
	    .keys = NAMES("password") },
	{ "DELETE", "/admin/users/{name}", ACCESS_TENANT_ADMIN, .handle = remove_credential },
	{ 0 },
};
