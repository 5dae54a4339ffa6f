/* The new node's steps of a move. The row comes before the folder, so that no crash leaves a
 * folder that the next start would take for a tenant of its own. */
#include "supervisor/service/move/step.h"
#include "supervisor/service/tenants/creation.h"
#include "supervisor/service/tenants/upkeep.h"

static bool
insert_rows(struct admin_job *job, sqlite3 *db, struct mg_error *error)
{
	const struct step *step = job->state;
	struct path folder = folder_of(step->manifest.row.name);

	if (job->tenant == NULL && folder_exists(folder.text))
		return mg_fail(error, MG_EXISTS, "%s is there already", folder.text);
	return (job->tenant == NULL || row_delete(&step->tenant_id, db, error)) &&
	    manifest_insert(&step->manifest, db, error);
}

static void
list_tenant(struct admin_job *job)
{
	struct step *step = job->state;
	const struct tenant_row *row = &step->manifest.row;

	if (job->tenant == NULL) {
		if (!tenant_add_row(job->admin->engine, row, NULL, &job->error))
			return;
		job->tenant = tenant_ref(tenant_find_id(job->admin->engine, &row->id));
	}
	manifest_list_credentials(&step->manifest, job->admin->auth);
	job->tenant->suspended = row->suspended;
	tenant_configure(job->tenant, row->settings, &job->error);
}

void
move_expect(struct admin_job *job, const struct move_args *args)
{
	const struct tenant *here = job->tenant;
	struct step *step = step_new(job, args, "move-expect");

	if (step == NULL)
		return;
	step->prepare = insert_rows;
	step->adopt = list_tenant;
	step->next->state = MOVE_EXPECTED;
	step->next->id = args->move;
	step->next->ticket = (struct mg_id){ 0 };
	step->next->returning = here != NULL;
	if (manifest_read(&step->manifest, job->admin, args->name, args->manifest, &job->error) &&
	    here != NULL &&
	    (tenant_move_state(here) != MOVE_MOVED ||
		!mg_id_equal(&here->id, &step->manifest.row.id)))
		mg_fail(&job->error, MG_EXISTS, "tenant \"%s\" exists already on the new node",
		    here->name);
	step->tenant_id = step->manifest.row.id;
	step_run(job);
}

/* A folder that is there already is from an attempt whose commit never came. */
static bool
install_folder(struct admin_job *job, sqlite3 *db, struct mg_error *error)
{
	return step_label(job, job->staged.text, db, error) &&
	    step_discard_folder(job, db, error) &&
	    folder_move(job->staged.text, job->tenant->directory, error);
}

/* The tenant was open while the file was checked, so its move may have ended. */
static void
load_staged(struct admin_job *job)
{
	step_check(job, MOVE_EXPECTED, MOVE_EXPECTED);
	step_run(job);
}

void
move_load(struct admin_job *job, const struct move_args *args)
{
	struct step *step = step_new(job, args, "move-load");

	if (step == NULL)
		return;
	step->prepare = install_folder;
	job->fills = &step->tenant_id;
	step->next->state = MOVE_ARRIVED;
	step->next->ticket = mg_id_random();
	job->upkeep.refuse_empty = true;
	if (step_check(job, MOVE_EXPECTED, MOVE_EXPECTED))
		upkeep_stage(job, job->tenant->name, &args->file, load_staged);
	else
		job_end(job);
}

static bool
label_as_home(struct admin_job *job, sqlite3 *db, struct mg_error *error)
{
	return step_label(job, job->tenant->directory, db, error);
}

void
move_start(struct admin_job *job, const struct move_args *args)
{
	struct step *step = step_new(job, args, "move-start");

	if (step == NULL)
		return;
	step->prepare = label_as_home;
	step->next->state = MOVE_NONE;
	if (step_check(job, MOVE_ARRIVED, MOVE_ARRIVED) &&
	    !mg_id_equal(&args->ticket, &step->next->ticket))
		mg_fail(&job->error, MG_CONSTRAINT_FAILED, "that ticket is not this node's");
	/* An id that was refused here may have committed on the other node. */
	if (job->error.code == MG_OK)
		query_doubt_ids(job->tenant);
	step_run(job);
}
