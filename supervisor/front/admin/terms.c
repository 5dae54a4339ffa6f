#include "supervisor/front/admin/terms.h"

#include <bsd/string.h>
#include <inttypes.h>

#include "protocol/api/json.h"
#include "protocol/text/text.h"
#include "shm/clock.h"
#include "supervisor/front/admin/audit.h"
#include "supervisor/server.h"

#define CENTURY_MS (INT64_C(36500) * 24 * 60 * 60 * 1000)
/* The most that a tenant's own admin can bring its tenant to: they all take mgd's memory. */
#define MOST_PER_TENANT 1000

/* A name stands in Basic's pair, in a path, in log lines and on terminals. */
static bool
name_valid(const char *name)
{
	struct mg_buffer escaped = { 0 };
	size_t length = name != NULL ? strlen(name) : 0;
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
read_name(struct grant *grant, const json_t *value, struct mg_error *error)
{
	if (value == NULL && grant->kind == CREDENTIAL_TOKEN)
		return true;
	if (!name_valid(mg_json_cstring(value)))
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS,
		    "a name is 1 to %d bytes of printable text without : / = or \\,"
		    " and starts with no dot, dash or space",
		    MG_NAME_SIZE - 1);
	strlcpy(grant->name, json_string_value(value), sizeof grant->name);
	return true;
}

static bool
read_scope(struct grant *grant, const struct request *request, json_t *body, struct mg_error *error)
{
	const json_t *name = mg_json_get(body, "tenant"), *all = mg_json_get(body, "all_tenants");
	bool own = !principal_runs_server(&request->caller);
	const struct tenant *tenant;

	if ((name != NULL && mg_json_cstring(name) == NULL) ||
	    (all != NULL && !json_is_boolean(all)))
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS,
		    "tenant must be a string, and all_tenants a boolean");
	if (json_is_true(all) ? name != NULL : name == NULL && !own)
		return mg_fail(
		    error, MG_INVALID_QUERY_OPTIONS, "give either tenant or all_tenants");
	if (json_is_true(all))
		return !own ||
		    mg_fail(error, MG_NOT_AUTHORIZED,
			"only an admin of all tenants can make a credential for all tenants");
	grant->principal.tenant = request->caller.tenant;
	if (name == NULL)
		return true;
	if ((tenant = audit_tenant(request, json_string_value(name), error)) == NULL)
		return false;
	grant->principal.tenant = tenant->id;
	return true;
}

static bool
read_role(struct grant *grant, const json_t *value, struct mg_error *error)
{
	grant->principal.role = ROLE_WRITE;
	return value == NULL || grant_role(mg_json_cstring(value), &grant->principal.role) ||
	    mg_fail(error, MG_INVALID_QUERY_OPTIONS, "role must be read, write or admin");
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
	    mg_fail(error, MG_INVALID_QUERY_OPTIONS, "%s must be a whole number from 1 to %" PRId64,
		key, most);
}

static int64_t
caller_expiry(const struct request *request)
{
	const struct credential *own =
	    credential_find_id(request->server, &request->caller.credential);

	return own != NULL ? own->grant.expires_at_ms : 0;
}

static bool
read_budgets(
    struct grant *grant, const struct request *request, json_t *body, struct mg_error *error)
{
	struct principal *principal = &grant->principal;
	int64_t life_ms = 0;

	principal->max_timeout_ms = request->caller.max_timeout_ms;
	principal->max_output_rows = request->caller.max_output_rows;
	if (!read_amount(body, "max_timeout_ms", CENTURY_MS, &principal->max_timeout_ms, error) ||
	    !read_amount(
		body, "max_output_rows", MG_JSON_MAX_SAFE, &principal->max_output_rows, error) ||
	    !read_amount(body, "expires_in_ms", CENTURY_MS, &life_ms, error))
		return false;
	grant->created_at_ms = mg_unix_ms();
	grant->expires_at_ms =
	    life_ms > 0 ? grant->created_at_ms + life_ms : caller_expiry(request);
	return true;
}

static bool
within(int64_t wanted, int64_t own, const char *what, struct mg_error *error)
{
	return own == 0 || (wanted != 0 && wanted <= own) ||
	    mg_fail(error, MG_NOT_AUTHORIZED, "its %s would go beyond that of your own credential",
		what);
}

bool
terms_within_caller(
    const struct grant *grant, const struct request *request, struct mg_error *error)
{
	const struct principal *wanted = &grant->principal, *own = &request->caller;

	return within(wanted->max_timeout_ms, own->max_timeout_ms, "max_timeout", error) &&
	    within(wanted->max_output_rows, own->max_output_rows, "max_output_rows", error) &&
	    within(grant->expires_at_ms, caller_expiry(request), "expiry", error);
}

static bool
has_room(const struct request *request, struct mg_error *error)
{
	struct credential *credential = NULL;

	if (principal_runs_server(&request->caller))
		return true;
	for (int count = 0; count < MOST_PER_TENANT; count++)
		if ((credential = credential_next(
			 request->server, &request->caller.tenant, credential)) == NULL)
			return true;
	return mg_fail(error, MG_CONSTRAINT_FAILED,
	    "the tenant has %d credentials, the most that its own admin can give it; revoke some",
	    MOST_PER_TENANT);
}

bool
terms_read(struct grant *grant, const struct request *request, json_t *body, struct mg_error *error)
{
	return read_name(grant, mg_json_get(body, "name"), error) &&
	    read_scope(grant, request, body, error) &&
	    read_role(grant, mg_json_get(body, "role"), error) &&
	    read_budgets(grant, request, body, error) &&
	    terms_within_caller(grant, request, error) && has_room(request, error);
}

static json_t *
amount_or_null(int64_t amount)
{
	return amount != 0 ? json_integer(amount) : json_null();
}

json_t *
terms_describe(const struct grant *grant, const char *tenant_name)
{
	const struct principal *principal = &grant->principal;

	return json_pack("{s:o, s:s?, s:s?, s:s, s:I, s:o, s:b, s:o, s:o}", "id",
	    mg_json_id(&principal->credential), "name", grant->name[0] != '\0' ? grant->name : NULL,
	    "tenant", tenant_name, "role", credential_role_names[principal->role], "created_at_ms",
	    (json_int_t)grant->created_at_ms, "expires_at_ms", amount_or_null(grant->expires_at_ms),
	    "expired", grant_expired(grant), "max_timeout_ms",
	    amount_or_null(principal->max_timeout_ms), "max_output_rows",
	    amount_or_null(principal->max_output_rows));
}

const char *
terms_tenant_name(struct server *server, const struct grant *grant)
{
	const struct tenant *tenant;

	if (mg_id_is_zero(&grant->principal.tenant))
		return NULL;
	tenant = tenant_find_id(&server->engine, &grant->principal.tenant);
	return tenant != NULL ? tenant->name : "";
}
