/* The new node's steps of a move. The row comes before the folder, so that no crash leaves a
 * folder that the next start would take for a tenant of its own. */
#include "protocol/api/json.h"
#include "supervisor/engine/query/submit.h"
#include "supervisor/service/move/step.h"

static bool
insert_rows(struct step *step, sqlite3 *db, struct mg_error *error)
{
	struct path folder = folder_of(step->manifest.record.name);

	if (step->tenant == NULL && folder_exists(folder.text))
		return mg_fail(error, MG_CONSTRAINT_FAILED, "%s is there already", folder.text);
	return (step->tenant == NULL || record_delete(&step->tenant_id, db, error)) &&
	    manifest_insert(&step->manifest, db, error);
}

static bool
list_tenant(struct step *step, struct mg_error *error)
{
	const struct record *record = &step->manifest.record;
	struct server *server = step->request->server;
	struct tenant *tenant = step->tenant;

	if (tenant == NULL) {
		if ((tenant = record_list(record, server, error)) == NULL)
			return false;
		step->tenant = tenant_ref(tenant);
	}
	manifest_list_credentials(&step->manifest, server);
	tenant->suspended = record->suspended;
	return tenant_configure(tenant, record->settings, error);
}

static bool
plan_expect(struct step *step, struct mg_error *error)
{
	const struct tenant *tenant = step->tenant;
	struct request *request = step->request;
	struct move *next = step->next;

	*next = (struct move){ .state = MOVE_EXPECTED, .returning = tenant != NULL };
	if (!step_read_id(step, "move", &next->id, error) || !step_read_peer(step, "from", error) ||
	    !manifest_read(&step->manifest, request->server, request->params[0],
		mg_json_get(step->body, "manifest"), error))
		return false;
	step->tenant_id = step->manifest.record.id;
	return tenant == NULL ||
	    (tenant_move_state(tenant) == MOVE_MOVED &&
		mg_id_equal(&tenant->id, &step->tenant_id)) ||
	    mg_fail(error, MG_CONSTRAINT_FAILED, "tenant \"%s\" exists already on the new node",
		tenant->name);
}

void
move_expect(struct request *request, struct tenant *tenant)
{
	struct step *step = step_new(request, tenant, "move-expect");
	struct mg_error error;

	if (step == NULL)
		return;
	step->prepare = insert_rows;
	step->adopt = list_tenant;
	if (plan_expect(step, &error))
		step_run(step);
	else
		step_end(step, &error);
}

/* A folder that is there already is from an attempt whose commit never came. */
static bool
install_folder(struct step *step, sqlite3 *db, struct mg_error *error)
{
	const char *staged = step->stage.directory.text;

	return step_label(step, staged, db, error) && step_discard_folder(step, db, error) &&
	    folder_move(staged, step->tenant->directory, error);
}

/* The tenant was open while the upload was checked, so its move may have ended. */
static void
upload_admitted(struct upkeep_job *job)
{
	struct step *step = CONTAINER_OF(job, struct step, stage.job);

	if (job->error.code == MG_OK && step_check(step, MOVE_EXPECTED, MOVE_EXPECTED, &job->error))
		step_run(step);
	else
		step_end(step, &job->error);
}

void
move_load(struct request *request, struct tenant *tenant)
{
	struct step *step = step_new(request, tenant, "move-load");
	struct mg_error error;

	if (step == NULL)
		return;
	if (!step_check(step, MOVE_EXPECTED, MOVE_EXPECTED, &error)) {
		step_end(step, &error);
		return;
	}
	step->prepare = install_folder;
	step->next->state = MOVE_ARRIVED;
	step->next->ticket = mg_id_random();
	step->stage.job = (struct upkeep_job){
		.request = request, .upkeep.refuse_empty = true, .done = upload_admitted
	};
	stage_upload(&step->stage, tenant->name);
}

static bool
label_as_home(struct step *step, sqlite3 *db, struct mg_error *error)
{
	return step_label(step, step->tenant->directory, db, error);
}

static bool
plan_start(struct step *step, struct mg_error *error)
{
	struct mg_id ticket;

	if (!step_check(step, MOVE_ARRIVED, MOVE_ARRIVED, error) ||
	    !step_read_id(step, "ticket", &ticket, error))
		return false;
	if (!mg_id_equal(&ticket, &step->next->ticket))
		return mg_fail(error, MG_CONSTRAINT_FAILED, "that ticket is not this node's");
	step->next->state = MOVE_NONE;
	/* An id that was refused here may have committed on the other node. */
	query_doubt_ids(step->tenant);
	return true;
}

void
move_start(struct request *request, struct tenant *tenant)
{
	struct step *step = step_new(request, tenant, "move-start");
	struct mg_error error;

	if (step == NULL)
		return;
	step->prepare = label_as_home;
	if (plan_start(step, &error))
		step_run(step);
	else
		step_end(step, &error);
}
