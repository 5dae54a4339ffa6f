/* /sessions */
#include "protocol/api/json.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/front/json/options.h"
#include "supervisor/front/json/prepared.h"
#include "supervisor/net/routes.h"

static void
post_session(struct request *request)
{
	struct mg_error error;
	struct session *session = session_open(request->tenant, &request->caller, &error);

	if (session == NULL)
		reply_text(request, mg_codes[error.code].http, "%s", error.message);
	else
		reply_json(request, 200, json_pack("{so}", "session_id", mg_json_id(&session->id)));
}

/* Nothing that it left open can commit any more, so the rollback need not be waited for. */
static void
delete_session(struct request *request)
{
	struct session *session = request_session(request, request->params[0]);

	if (session == NULL)
		return;
	session_close(session, MG_REASON_SESSION_CLOSED);
	reply_bytes(request, 200, NULL, NULL, 0);
}

const struct route session_routes[] = {
	{ "POST", "/sessions", ACCESS_CALLER, post_session, ROUTE_TENANT },
	{ "DELETE", "/sessions/{id}", ACCESS_CALLER, delete_session, 0 },
	{ "POST", "/sessions/{id}/prepare", ACCESS_CALLER, prepared_create, 0 },
	{ "POST", "/sessions/{id}/execute", ACCESS_CALLER, prepared_execute, 0 },
	{ "DELETE", "/sessions/{id}/statements/{name}", ACCESS_CALLER, prepared_delete, 0 },
	{ 0 },
};
