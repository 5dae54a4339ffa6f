/* Calling a move off, on either node. The new node cannot know whether the old one has committed,
 * so its caller must have seen that the move is over there. */
#include "supervisor/service/move/step.h"

static bool
forget_rows(struct step *step, sqlite3 *db, struct mg_error *error)
{
	return step_discard_folder(step, db, error) && record_delete(&step->tenant_id, db, error);
}

/* Requests that hold the tenant still must find it closed, and elsewhere. */
static bool
unlist(struct step *step, struct mg_error *error)
{
	(void)error;
	step->tenant->closed = true;
	step->next->state = MOVE_MOVED;
	auth_revoke_tenant(step->request->server, &step->tenant_id);
	tenant_unlist(step->tenant);
	return true;
}

static json_t *
report_absence(const struct tenant *tenant)
{
	(void)tenant;
	return json_pack("{s:s}", "state", "absent");
}

void
move_abort(struct request *request, struct tenant *tenant)
{
	struct step *step = step_new(request, tenant, "move-abort");
	bool arriving = tenant_move_state(tenant) >= MOVE_EXPECTED;
	struct mg_error error;

	if (step == NULL)
		return;
	step->next->state = step->next->returning ? MOVE_MOVED : MOVE_NONE;
	if (!arriving) {
		step->prepare = step_relabel;
	} else if (step->next->returning) {
		step->prepare = step_discard_folder;
	} else {
		step->prepare = forget_rows;
		step->adopt = unlist;
		step->report = report_absence;
	}
	if (arriving ? step_check(step, MOVE_EXPECTED, MOVE_ARRIVED, &error)
		     : step_check(step, MOVE_LEAVING, MOVE_LEAVING, &error))
		step_run(step);
	else
		step_end(step, &error);
}
