/* The old node's steps of a move. Each may be repeated. */
#include "supervisor/service/move/step.h"

static bool
plan_leave(struct step *step, struct mg_error *error)
{
	const struct tenant *tenant = step->tenant;

	if (!step_read_peer(step, "to", error))
		return false;
	if (tenant->move == NULL) {
		step->next->state = MOVE_LEAVING;
		step->next->id = mg_id_random();
		return true;
	}
	return (tenant->move->state == MOVE_LEAVING &&
		   strcmp(tenant->move->peer, step->next->peer) == 0) ||
	    tenant_may(tenant, TENANT_MAY_CHANGE, error);
}

void
move_leave(struct request *request, struct tenant *tenant)
{
	struct step *step = step_new(request, tenant, "move-leave");
	struct mg_error error;

	if (step == NULL)
		return;
	step->prepare = step_relabel;
	step->report = manifest_describe;
	if (plan_leave(step, &error))
		step_run(step);
	else
		step_end(step, &error);
}

static bool
plan_commit(struct step *step, struct mg_error *error)
{
	const struct move *now = step->tenant->move;

	if (!step_check(step, MOVE_LEAVING, MOVE_LEFT, error) ||
	    !step_read_id(step, "ticket", &step->next->ticket, error))
		return false;
	step->next->state = MOVE_LEFT;
	return now->state == MOVE_LEAVING || mg_id_equal(&now->ticket, &step->next->ticket) ||
	    mg_fail(error, MG_CONSTRAINT_FAILED, "tenant \"%s\" was handed to another node: %s",
		step->tenant->name, now->peer);
}

void
move_commit(struct request *request, struct tenant *tenant)
{
	struct step *step = step_new(request, tenant, "move-commit");
	struct mg_error error;

	if (step == NULL)
		return;
	if (plan_commit(step, &error))
		step_run(step);
	else
		step_end(step, &error);
}

void
move_finish(struct request *request, struct tenant *tenant)
{
	struct step *step = step_new(request, tenant, "move-finish");
	struct mg_error error;

	if (step == NULL)
		return;
	step->prepare = step_discard_folder;
	step->next->state = MOVE_MOVED;
	if (step_check(step, MOVE_LEFT, MOVE_MOVED, &error))
		step_run(step);
	else
		step_end(step, &error);
}
