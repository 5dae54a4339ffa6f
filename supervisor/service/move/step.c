#include "supervisor/service/move/step.h"

#include <bsd/string.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "protocol/system/fault.h"
#include "supervisor/engine/tenant/close.h"
#include "supervisor/net/inputs.h"
#include "supervisor/server.h"
#include "supervisor/store/catalog/trash.h"

static json_t *
id_or_null(const struct mg_id *id)
{
	return mg_id_is_zero(id) ? json_null() : mg_json_id(id);
}

json_t *
move_describe(const struct tenant *tenant)
{
	static const struct move none;
	const struct move *move = tenant->move != NULL ? tenant->move : &none;

	return json_pack("{s:s, s:o, s:s, s:o, s:o, s:o}", "name", tenant->name, "id",
	    mg_json_id(&tenant->id), "state", tenant_state_name(tenant), "move",
	    id_or_null(&move->id), "ticket", id_or_null(&move->ticket), "peer",
	    move != &none ? mg_json_text(move->peer) : json_null());
}

void
step_end(struct step *step, const struct mg_error *error)
{
	json_t *answer = error == NULL ? move_describe(step->tenant) : NULL;

	if (error == NULL && step->report != NULL &&
	    json_object_update_new(answer, step->report(step->tenant)) == -1) {
		json_decref(answer);
		answer = NULL;
	}
	if (error != NULL) {
		stage_discard(&step->stage, step->request->server);
		audit_refuse(step->request, error);
	} else {
		reply_header(step->request, "Cache-Control", "no-store");
		reply_json(step->request, 200, answer);
	}
	tenant_unref(step->tenant);
	manifest_free(&step->manifest);
	json_decref(step->body);
	json_decref(step->stage.job.report);
	free(step->next);
	free(step);
}

struct step *
step_new(struct request *request, struct tenant *tenant, const char *event)
{
	struct step *step = calloc(1, sizeof *step);
	struct mg_error error;

	if (step == NULL || (step->next = calloc(1, sizeof *step->next)) == NULL) {
		free(step);
		reply_json(request, 500, NULL);
		return NULL;
	}
	step->request = request;
	step->event = event;
	if (tenant != NULL) {
		step->tenant = tenant_ref(tenant);
		step->tenant_id = tenant->id;
		if (tenant->move != NULL)
			*step->next = *tenant->move;
	}
	/* Not request_json(): a manifest may hold more credentials than that has room for. */
	if (request->body.length == 0 ||
	    ((step->body = mg_json_parse(request->body.data, request->body.length, &error)) !=
		    NULL &&
		inputs_check_body(request, step->body, &error)))
		return step;
	error.code = MG_INVALID_QUERY_OPTIONS;
	step_end(step, &error);
	return NULL;
}

bool
step_read_id(
    const struct step *step, const char *argument, struct mg_id *id, struct mg_error *error)
{
	const char *text = request_argument(step->request, argument);

	return (text != NULL && mg_id_parse(text, strlen(text), id) && !mg_id_is_zero(id)) ||
	    mg_fail(error, MG_INVALID_QUERY_OPTIONS, "?%s= must be 32 hex digits", argument);
}

bool
step_read_peer(struct step *step, const char *key, struct mg_error *error)
{
	const char *peer = mg_json_cstring(mg_json_get(step->body, key));

	return (peer != NULL && peer[0] != '\0' &&
		   strlcpy(step->next->peer, peer, MOVE_PEER_SIZE) < MOVE_PEER_SIZE) ||
	    mg_fail(error, MG_INVALID_QUERY_OPTIONS,
		"%s must name the other node, in at most %d bytes", key, MOVE_PEER_SIZE - 1);
}

bool
step_check(
    const struct step *step, enum move_state first, enum move_state last, struct mg_error *error)
{
	const struct tenant *tenant = step->tenant;
	enum move_state state = tenant_move_state(tenant);
	struct mg_id id;

	if (!step_read_id(step, "move", &id, error))
		return false;
	if (tenant->move == NULL || !mg_id_equal(&tenant->move->id, &id))
		return mg_fail(error, MG_CONSTRAINT_FAILED,
		    "that move of tenant \"%s\" is over, or was called off", tenant->name);
	return (state >= first && state <= last) ||
	    mg_fail(error, MG_CONSTRAINT_FAILED,
		"the move of tenant \"%s\" is in state \"%s\", and cannot take this step",
		tenant->name, tenant_state_name(tenant));
}

bool
step_label(const struct step *step, const char *directory, sqlite3 *db, struct mg_error *error)
{
	struct record record = { 0 };
	bool ok = catalog_each(db, record_read, &record, error,
	    "SELECT " RECORD_COLUMNS " FROM tenants WHERE id = %Q",
	    mg_id_format(&step->tenant_id).text);

	record.suspended |= step->next->state != MOVE_NONE;
	ok = ok && record_write_label(&record, directory, true, error);
	json_decref(record.settings);
	return ok;
}

/* The label is only a spare copy, and a full disk is a reason to move a tenant away. */
bool
step_relabel(struct step *step, sqlite3 *db, struct mg_error *error)
{
	struct mg_error ignored;

	(void)error;
	step_label(step, step->tenant->directory, db, &ignored);
	return true;
}

bool
step_discard_folder(struct step *step, sqlite3 *db, struct mg_error *error)
{
	const struct tenant *tenant = step->tenant;

	(void)db;
	return !folder_exists(tenant->directory) ||
	    trash_put(tenant->name, trash_for_replaced(tenant->name).text, error);
}

static bool
apply(struct change *change, sqlite3 *db)
{
	struct step *step = CONTAINER_OF(change, struct step, change);

	if (step->prepare != NULL && !step->prepare(step, db, &change->error))
		return false;
	if (mg_fault(step->event))
		return mg_fail(&change->error, MG_QUERY_FAILED, "could not use " CATALOG_FILE);
	return move_save(step->next, &step->tenant_id, db, &change->error);
}

static void
applied(struct change *change)
{
	struct step *step = CONTAINER_OF(change, struct step, change);
	bool durable = change->error.code == MG_OK;
	struct tenant *tenant;

	if (step->tenant != NULL)
		tenant_reopen(step->tenant);
	if (durable && step->adopt != NULL)
		step->adopt(step, &change->error);
	if (!durable || (tenant = step->tenant) == NULL) {
		step_end(step, &change->error);
		return;
	}
	audit(step->request, step->event, "tenant=%s move=%s peer=%s", tenant->name,
	    mg_id_format(&step->next->id).text, step->next->peer);
	free(tenant->move);
	tenant->move = NULL;
	if (step->next->state != MOVE_NONE) {
		tenant->move = step->next;
		step->next = NULL;
	}
	step_end(step, change->error.code == MG_OK ? NULL : &change->error);
}

static void
submit(void *arg, const struct mg_error *error)
{
	struct step *step = arg;

	if (error != NULL) {
		tenant_reopen(step->tenant);
		step_end(step, error);
		return;
	}
	step->change = (struct change){ .apply = apply, .done = applied };
	catalog_submit(step->request->server->catalog, &step->change);
}

void
step_run(struct step *step)
{
	struct mg_error error;

	if (step->tenant == NULL)
		submit(step, NULL);
	else if (!admin_close(step->tenant, submit, step, &error))
		step_end(step, &error);
}
