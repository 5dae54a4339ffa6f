#include "supervisor/service/admin.h"

#include <stdarg.h>
#include <stdio.h>

#include "supervisor/base/log.h"
#include "supervisor/engine/query/answer.h"
#include "supervisor/service/credentials/credential.h"

void
audit(const struct principal *caller, const char *event, const char *format, ...)
{
	char details[MG_MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(details, sizeof details, format, args);
	va_end(args);
	log_event(event, "%s credential=%s by=%s", details,
	    mg_id_is_zero(&caller->credential) ? "none" : mg_id_format(&caller->credential).text,
	    caller->name);
}

struct tenant *
admin_find_tenant(const struct admin *admin, const struct principal *caller, const char *name,
    struct mg_error *error)
{
	struct tenant *tenant = tenant_find(admin->engine, name);

	if (tenant != NULL && principal_reaches(caller, &tenant->id))
		return tenant;
	mg_fail(error, MG_NOT_FOUND, "no such tenant: %.80s", name);
	return NULL;
}

struct tenant *
admin_next_tenant(
    const struct admin *admin, const struct principal *caller, struct tenant *previous)
{
	if (principal_reaches_all(caller))
		return tenant_next(admin->engine, previous);
	return previous == NULL ? tenant_find_id(admin->engine, &caller->tenant) : NULL;
}

struct credential *
admin_next_credential(const struct admin *admin, const struct principal *caller,
    const struct tenant *tenant, struct credential *previous)
{
	if (!principal_reaches_all(caller))
		return credential_next(admin->auth, &caller->tenant, previous);
	return credential_next(admin->auth, tenant != NULL ? &tenant->id : NULL, previous);
}

void
admin_list_receipts(const struct admin *admin, const struct principal *caller,
    struct receipt_filter *filter,
    void (*done)(void *, const struct receipt_page *, const struct mg_error *), void *arg)
{
	/* By id, so that a tenant's admin sees nothing of an earlier tenant with the same name. */
	if (!principal_reaches_all(caller))
		filter->tenant = caller->tenant;
	answer_list(admin->engine, filter, done, arg);
}
