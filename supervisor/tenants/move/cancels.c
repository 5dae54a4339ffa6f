#include "supervisor/tenants/move/cancels.h"

#include "protocol/api/json.h"
#include "supervisor/query/registry.h"

/* Those of a session are left out, since no session outlives a move. */
json_t *
cancels_describe(const struct tenant *tenant)
{
	const struct record *record = NULL;
	json_t *list = json_array();

	while ((record = registry_next_pre_cancel(tenant->server->registry, record)) != NULL) {
		if (mg_id_equal(&record->tenant, &tenant->id) && mg_id_is_zero(&record->session) &&
		    json_array_append_new(list,
			json_pack("[o, o]", mg_json_id(&record->status.id),
			    mg_json_id(&record->owner))) == -1) {
			json_decref(list);
			return NULL;
		}
	}
	return json_pack("{s:o}", "pre_cancels", list);
}

bool
cancels_plant(const struct tenant *tenant, const json_t *list, struct mg_error *error)
{
	struct registry *registry = tenant->server->registry;

	registry_doubt(registry, &tenant->id);
	for (size_t i = 0; i < json_array_size(list); i++) {
		struct mg_id id, session = { { 0 } };
		struct principal caller = { 0 };
		const char *id_text, *owner;

		if (json_unpack(json_array_get(list, i), "[s, s!]", &id_text, &owner) == -1 ||
		    !mg_id_parse(id_text, strlen(id_text), &id) ||
		    !mg_id_parse(owner, strlen(owner), &caller.owner))
			return mg_fail(
			    error, MG_INVALID_QUERY_OPTIONS, "a pre-cancel is malformed");
		if (registry_find(registry, &id) == NULL &&
		    registry_pre_cancel(registry, &id, &caller, &tenant->id, &session) == NULL)
			return mg_fail(error, MG_QUERY_REGISTRY_FULL,
			    "no room for the tenant's pre-cancels; try again in 15 seconds");
	}
	return true;
}
