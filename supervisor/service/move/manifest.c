#include "supervisor/service/move/manifest.h"

#include <bsd/string.h>
#include <stdlib.h>

#include "protocol/api/json.h"

#define GRANT_FORMAT "s:o, s:o, s:s, s:s, s:s, s:s, s:I, s:I, s:I, s:I"

static bool
malformed(const char *what, struct mg_error *error)
{
	return mg_fail(error, MG_INVALID, "%s is malformed", what);
}

static bool
read_id(const json_t *text, struct mg_id *id)
{
	return json_is_string(text) &&
	    mg_id_parse(json_string_value(text), json_string_length(text), id);
}

static json_t *
describe_grant(const struct grant *grant)
{
	const struct principal *principal = &grant->principal;

	/* A node that does not know the last three refuses a manifest that has them. */
	return json_pack("{" GRANT_FORMAT ", s:o*, s:o*, s:s*}", "id",
	    mg_json_id(&principal->credential), "owner", mg_json_id(&principal->owner), "kind",
	    credential_kind_names[grant->kind], "name", grant->name, "role",
	    credential_role_names[principal->role], "hash", grant->hash, "created_at_ms",
	    (json_int_t)grant->created_at_ms, "expires_at_ms", (json_int_t)grant->expires_at_ms,
	    "max_timeout_ms", (json_int_t)principal->max_timeout_ms, "max_output_rows",
	    (json_int_t)principal->max_output_rows, "max_output_bytes",
	    principal->max_output_bytes != 0 ? json_integer(principal->max_output_bytes) : NULL,
	    "max_running",
	    principal->max_running != 0 ? json_integer(principal->max_running) : NULL, "rules",
	    grant->rules);
}

static bool
read_grant(json_t *object, struct grant *grant)
{
	struct principal *principal = &grant->principal;
	json_int_t created, expires, timeout, rows, bytes = 0, running = 0;
	const char *kind, *name, *role, *hash;
	json_t *id, *owner;

	if (json_unpack_ex(object, NULL, JSON_STRICT, "{" GRANT_FORMAT ", s?I, s?I, s?s}", "id",
		&id, "owner", &owner, "kind", &kind, "name", &name, "role", &role, "hash", &hash,
		"created_at_ms", &created, "expires_at_ms", &expires, "max_timeout_ms", &timeout,
		"max_output_rows", &rows, "max_output_bytes", &bytes, "max_running", &running,
		"rules", &grant->rules) == -1)
		return false;
	grant->kind = strcmp(kind, credential_kind_names[CREDENTIAL_USER]) == 0 ? CREDENTIAL_USER
										: CREDENTIAL_TOKEN;
	grant->created_at_ms = created;
	grant->expires_at_ms = expires;
	principal->max_timeout_ms = timeout;
	principal->max_output_rows = rows;
	principal->max_output_bytes = bytes;
	principal->max_running = running;
	return strcmp(kind, credential_kind_names[grant->kind]) == 0 &&
	    read_id(id, &principal->credential) && !mg_id_is_zero(&principal->credential) &&
	    read_id(owner, &principal->owner) && grant_role(role, &principal->role) &&
	    grant_rules_valid(grant) &&
	    strlcpy(grant->name, name, sizeof grant->name) < sizeof grant->name &&
	    strlcpy(grant->hash, hash, sizeof grant->hash) < sizeof grant->hash && expires >= 0 &&
	    expires <= MG_JSON_MAX_SAFE && timeout >= 0 && rows >= 0 && bytes >= 0 && running >= 0;
}

json_t *
manifest_describe(struct auth *auth, const struct tenant *tenant)
{
	struct credential *credential = NULL;
	json_auto_t *grants = json_array();

	while ((credential = credential_next(auth, &tenant->id, credential)) != NULL)
		if (json_array_append_new(grants, describe_grant(&credential->grant)) != 0)
			return NULL;
	return json_pack("{s:{s:o, s:b, s:o, s:O}}", "manifest", "id", mg_json_id(&tenant->id),
	    "suspended", tenant->suspended, "settings",
	    tenant->overrides != NULL ? json_incref(tenant->overrides) : json_object(),
	    "credentials", grants);
}

/* The catalog's keys would catch most of these, but not the token in admin.token. */
static bool
check_unused(const struct credential *coming, struct mg_error *error)
{
	const struct grant *grant = &coming->grant;
	struct credential *here = credential_find_id(coming->auth, &grant->principal.credential);

	if (here == NULL && grant->kind == CREDENTIAL_USER)
		here = credential_find(
		    coming->auth, CREDENTIAL_USER, grant->name, strlen(grant->name));
	return here == NULL ||
	    mg_id_equal(&here->grant.principal.tenant, &grant->principal.tenant) ||
	    mg_fail(error, MG_EXISTS,
		"the new node has a %s \"%s\" already; drop it on one of the two nodes",
		credential_kind_names[here->grant.kind], here->grant.principal.name);
}

static bool
read_credentials(
    struct manifest *manifest, struct auth *auth, const json_t *list, struct mg_error *error)
{
	size_t count = json_array_size(list);

	if ((manifest->credentials = calloc(count + 1, sizeof(struct credential *))) == NULL)
		return mg_fail(error, MG_OUT_OF_MEMORY, "out of memory");
	manifest->count = count;
	for (size_t i = 0; i < count; i++) {
		struct grant grant = { .principal.tenant = manifest->row.id };

		if (!read_grant(json_array_get(list, i), &grant))
			return malformed("a credential", error);
		if ((manifest->credentials[i] = credential_new(auth, &grant)) == NULL)
			return mg_fail(error, MG_OUT_OF_MEMORY, "out of memory");
		if (!check_unused(manifest->credentials[i], error))
			return false;
	}
	return true;
}

bool
manifest_read(struct manifest *manifest, const struct admin *admin, const char *name,
    json_t *object, struct mg_error *error)
{
	struct tenant_row *row = &manifest->row;
	json_t *id, *settings, *credentials;
	struct settings checked;
	int suspended;

	if (!mg_tenant_name_valid(name))
		return mg_fail(error, MG_INVALID, "a tenant's name is " MG_TENANT_NAME_RULE);
	if (json_unpack_ex(object, NULL, JSON_STRICT, "{s:o, s:b, s:o, s:o}", "id", &id,
		"suspended", &suspended, "settings", &settings, "credentials",
		&credentials) == -1 ||
	    !read_id(id, &row->id) || mg_id_is_zero(&row->id) || !json_is_object(settings) ||
	    !json_is_array(credentials))
		return malformed("the manifest", error);
	strlcpy(row->name, name, sizeof row->name);
	row->suspended = suspended;
	row->settings = json_incref(settings);
	return settings_for_tenant(admin->engine->settings, settings, &checked, error) &&
	    read_credentials(manifest, admin->auth, credentials, error);
}

bool
manifest_insert(const struct manifest *manifest, sqlite3 *db, struct mg_error *error)
{
	bool ok = row_insert(&manifest->row, db, error);

	for (size_t i = 0; ok && i < manifest->count; i++)
		ok = grant_insert(&manifest->credentials[i]->grant, db, error);
	return ok;
}

void
manifest_list_credentials(struct manifest *manifest, struct auth *auth)
{
	auth_revoke_tenant(auth, &manifest->row.id);
	for (size_t i = 0; i < manifest->count; i++) {
		credential_list(manifest->credentials[i]);
		manifest->credentials[i] = NULL;
	}
}

void
manifest_free(struct manifest *manifest)
{
	for (size_t i = 0; i < manifest->count; i++)
		credential_free(manifest->credentials[i]);
	free((void *)manifest->credentials);
	json_decref(manifest->row.settings);
}
