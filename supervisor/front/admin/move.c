/* /admin/tenants/NAME/move: the steps of a move, which mgctl takes on two nodes in turn. */
#include "protocol/api/json.h"
#include "supervisor/front/admin/common.h"
#include "supervisor/net/inputs.h"
#include "supervisor/service/move/jobs.h"

#define MOVE_PATH "/admin/tenants/{name}/move"

static json_t *
id_or_null(const struct mg_id *id)
{
	return mg_id_is_zero(id) ? json_null() : mg_json_id(id);
}

static json_t *
describe(const struct tenant *tenant)
{
	static const struct move none;
	const struct move *move = tenant->move != NULL ? tenant->move : &none;

	return json_pack("{s:s, s:o, s:s, s:o, s:o, s:o}", "name", tenant->name, "id",
	    mg_json_id(&tenant->id), "state", tenant_state_name(tenant), "move",
	    id_or_null(&move->id), "ticket", id_or_null(&move->ticket), "peer",
	    move != &none ? mg_json_text(move->peer) : json_null());
}

static void
show(struct request *request)
{
	const struct tenant *tenant = request_named_tenant(request);

	if (tenant != NULL)
		reply_json(request, 200, describe(tenant));
}

static void
reply_step(struct admin_job *job)
{
	if (!job_succeeded(job))
		return;
	reply_header(job->arg, "Cache-Control", "no-store");
	reply_json(job->arg, 200,
	    json_merged(describe(job->tenant),
		job->report != NULL ? json_incref(job->report) : json_object()));
}

/* Not request_json(): a manifest may hold more credentials than that has room for. */
static bool
read_body(struct request *request, json_t **body, struct mg_error *error)
{
	return request->body.length == 0 ||
	    ((*body = mg_json_parse(request->body.data, request->body.length, error)) != NULL &&
		inputs_check_body(request, *body, error));
}

static bool
read_id(struct request *request, const char *argument, struct mg_id *id, struct mg_error *error)
{
	const char *text = request_argument(request, argument);

	return (text != NULL && mg_id_parse(text, strlen(text), id) && !mg_id_is_zero(id)) ||
	    mg_fail(error, MG_INVALID, "?%s= must be 32 hex digits", argument);
}

static bool
read_peer(const json_t *body, const char *key, const char **peer, struct mg_error *error)
{
	*peer = mg_json_cstring(mg_json_get(body, key));
	return (*peer != NULL && **peer != '\0' && strlen(*peer) < MOVE_PEER_SIZE) ||
	    mg_fail(error, MG_INVALID, "%s must name the other node, in at most %d bytes", key,
		MOVE_PEER_SIZE - 1);
}

struct step_route {
	void (*start)(struct admin_job *, const struct move_args *);
	bool takes_move, takes_ticket;
	const char *peer_key; /* the member of the body that names the other node, if any */
};

static void
take_step(struct request *request)
{
	const struct step_route *step = request->route->data;
	struct move_args args = { .name = request->params[0] };
	struct mg_error error;
	struct tenant *tenant =
	    admin_find_tenant(request->service->admin, &request->caller, args.name, &error);
	struct admin_job *job;
	json_auto_t *body = NULL;

	if (tenant == NULL && step->start != move_expect) {
		reply_error(request, &error);
	} else if (!read_body(request, &body, &error) ||
	    (step->takes_move && !read_id(request, "move", &args.move, &error)) ||
	    (step->takes_ticket && !read_id(request, "ticket", &args.ticket, &error)) ||
	    (step->peer_key != NULL && !read_peer(body, step->peer_key, &args.peer, &error))) {
		reply_problem(request, 400, "%s", error.message);
	} else if (request_database_file(request, &args.file) &&
	    (job = request_job(request, tenant, reply_step)) != NULL) {
		args.manifest = mg_json_get(body, "manifest");
		step->start(job, &args);
	}
}

#define STEP(name, ...) \
	"POST", MOVE_PATH "/" #name, ACCESS_SERVER_ADMIN, take_step, \
	    .data = &(const struct step_route) \
	{ \
		move_##name, __VA_ARGS__ \
	}
#define IDS "move", "ticket"

const struct route move_routes[] = {
	{ "GET", MOVE_PATH, ACCESS_SERVER_ADMIN, .handle = show },
	{ STEP(leave, .peer_key = "to"), .keys = NAMES("to"), .arguments = NAMES(IDS) },
	{ STEP(commit, .takes_move = true, .takes_ticket = true), .arguments = NAMES(IDS) },
	{ STEP(finish, .takes_move = true), .arguments = NAMES(IDS) },
	{ STEP(expect, .takes_move = true, .peer_key = "from"), .keys = NAMES("from", "manifest"),
	    .arguments = NAMES(IDS) },
	{ STEP(load, .takes_move = true), .flags = ROUTE_UPLOAD,
	    .arguments = NAMES(IDS, FILE_ARGUMENTS) },
	{ STEP(start, .takes_move = true, .takes_ticket = true), .keys = NAMES("pre_cancels"),
	    .arguments = NAMES(IDS) },
	{ STEP(abort, .takes_move = true), .arguments = NAMES(IDS) },
	{ 0 },
};
