#include "supervisor/service/sessions.h"

#include <bsd/string.h>

#include "supervisor/service/admin.h"

bool
admin_end_session(const struct scope *scope, const char *id, bool close, struct session_ending *out,
    struct mg_error *error)
{
	struct session *session = NULL;
	const struct tenant *tenant;

	if (!admit_caller(scope, ACCESS_TENANT_ADMIN, error))
		return false;
	if (mg_id_parse(id, strlen(id), &out->id))
		session = session_find(scope->engine->sessions, &out->id);
	tenant = session != NULL ? session_tenant(session) : NULL;
	if (tenant == NULL || !principal_reaches(scope->caller, &tenant->id) ||
	    !scope_covers(scope, &tenant->id))
		return mg_fail(error, MG_NOT_FOUND, "no such session");
	strlcpy(out->tenant, tenant->name, sizeof out->tenant);
	audit(scope->caller, close ? "session-ended" : "transaction-ended", "tenant=%s session=%s",
	    out->tenant, mg_id_format(&out->id).text);
	out->transaction = session_end_transaction(session_ref(session));
	if (close)
		session_close(session, MG_REASON_SESSION_CLOSED);
	session_unref(session);
	return true;
}
