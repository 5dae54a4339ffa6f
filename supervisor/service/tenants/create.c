/* POST /admin/tenants: one tenant, or many that share their syncs. */
#include <stdlib.h>

#include "protocol/api/json.h"
#include "supervisor/server.h"
#include "supervisor/service/tenants/creation.h"

#define MOST_NAMES 1000

struct member {
	struct creation creation;
	struct order *order;
};

struct order {
	struct request *request;
	json_t *answer; /* for many, {"created": [], "existing": []} from the start */
	bool many;
	struct mg_error error; /* the last one */
	size_t count, pending;
	struct member members[];
};

static void
order_release(struct order *order)
{
	if (--order->pending > 0)
		return;
	if (order->error.code != MG_OK)
		audit_refuse(order->request, &order->error);
	else
		reply_json(order->request, order->many ? 200 : 201, json_incref(order->answer));
	for (size_t i = 0; i < order->count; i++)
		json_decref(order->members[i].creation.record.settings);
	json_decref(order->answer);
	free(order);
}

static void
note(struct order *order, const char *list, const char *name)
{
	if (json_array_append_new(json_object_get(order->answer, list), json_string(name)) == -1)
		mg_fail(&order->error, MG_QUERY_FAILED, "out of memory");
}

/* Among many, one that exists is no failure: that is how a list is resumed. */
static void
note_failure(struct order *order, const char *name, const struct mg_error *error)
{
	if (order->many && error->code == MG_CONSTRAINT_FAILED &&
	    tenant_find(&order->request->server->engine, name) != NULL)
		note(order, "existing", name);
	else
		order->error = *error;
}

static void
member_done(struct creation *creation, const struct tenant *tenant)
{
	struct order *order = CONTAINER_OF(creation, struct member, creation)->order;

	if (tenant == NULL) {
		note_failure(order, creation->record.name, &creation->change.error);
	} else {
		admin_audit_settings(order->request, "tenant-created", tenant);
		if (order->many)
			note(order, "created", tenant->name);
		else
			order->answer = admin_describe(tenant);
	}
	order_release(order);
}

/* All are checked before any is made. */
static void
carry_out(struct order *order, json_t *body)
{
	const json_t *names = mg_json_get(body, "names");
	struct mg_error error;

	for (size_t i = 0; i < order->count && order->error.code == MG_OK; i++) {
		const char *name = mg_json_cstring(
		    order->many ? json_array_get(names, i) : mg_json_get(body, "name"));
		struct member *member = &order->members[i];

		member->order = order;
		member->creation.record.suspended = json_is_true(mg_json_get(body, "suspended"));
		if (creation_plan(&member->creation, order->request->server, name,
			mg_json_get(body, "settings"), &error))
			member->creation.done = member_done;
		else
			note_failure(order, name, &error);
	}
	for (size_t i = 0; i < order->count && order->error.code == MG_OK; i++) {
		if (order->members[i].creation.done != NULL) {
			order->pending++;
			creation_submit(&order->members[i].creation);
		}
	}
}

static bool
check_body(json_t *body, struct mg_error *error)
{
	const json_t *suspended = mg_json_get(body, "suspended"),
		     *names = mg_json_get(body, "names");

	if (suspended != NULL && !json_is_boolean(suspended))
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS, "suspended must be a boolean");
	if (names != NULL &&
	    (!json_is_array(names) || json_array_size(names) > MOST_NAMES ||
		mg_json_get(body, "name") != NULL))
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS,
		    "names stands in place of name, and is an array of at most %d", MOST_NAMES);
	return true;
}

void
admin_create(struct request *request)
{
	json_t *body = request_json(request), *names = mg_json_get(body, "names");
	size_t count = names != NULL ? json_array_size(names) : 1;
	struct order *order = NULL;
	struct mg_error error;

	if (body == NULL)
		return;
	if (!check_body(body, &error)) {
		audit_refuse(request, &error);
	} else if ((order = calloc(1, sizeof *order + count * sizeof *order->members)) == NULL) {
		reply_json(request, 500, NULL);
	} else {
		*order =
		    (struct order){ request, .many = names != NULL, .count = count, .pending = 1 };
		if (order->many)
			order->answer = json_pack("{s:[], s:[]}", "created", "existing");
		carry_out(order, body);
	}
	json_decref(body);
	if (order != NULL)
		order_release(order);
}
