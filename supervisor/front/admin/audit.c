#include "supervisor/front/admin/audit.h"

#include <stdarg.h>
#include <stdio.h>

#include "supervisor/base/log.h"
#include "supervisor/server.h"

void
audit(const struct request *request, const char *event, const char *format, ...)
{
	const struct principal *caller = &request->caller;
	char details[MG_MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(details, sizeof details, format, args);
	va_end(args);
	log_event(event, "%s credential=%s by=%s", details,
	    mg_id_is_zero(&caller->credential) ? "none" : mg_id_format(&caller->credential).text,
	    caller->name);
}

void
audit_refuse(struct request *request, const struct mg_error *error)
{
	reply_problem(request, mg_codes[error->code].http, "%s", error->message);
}

struct tenant *
audit_tenant(const struct request *request, const char *name, struct mg_error *error)
{
	struct tenant *tenant = tenant_find(&request->server->engine, name);

	if (tenant != NULL && principal_reaches(&request->caller, &tenant->id))
		return tenant;
	mg_fail(error, MG_QUERY_NOT_FOUND, "no such tenant: %.80s", name);
	return NULL;
}
