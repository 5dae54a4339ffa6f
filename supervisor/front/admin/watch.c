#include "supervisor/front/admin/watch.h"

#include <sys/param.h>

#include "protocol/api/json.h"
#include "protocol/text/fingerprint.h"

bool
request_watched(struct request *request, struct tenant **out)
{
	const char *name = request_argument(request, "tenant");
	struct mg_error error;

	if (name == NULL && (request->tenant_in_path || !principal_reaches_all(&request->caller)))
		name = request->tenant != NULL ? request->tenant->name : "";
	*out = NULL;
	if (name == NULL)
		return true;
	*out = admin_find_tenant(request->service->admin, &request->caller, name, &error);
	if (*out != NULL && (!request->tenant_in_path || *out == request->tenant))
		return true;
	if (*out != NULL)
		mg_fail(&error, MG_INVALID, "the path names one tenant, and ?tenant= another");
	reply_error(request, &error);
	return false;
}

struct tenant *
watched_next(struct request *request, struct tenant *watched, struct tenant *last)
{
	if (watched != NULL)
		return last == NULL ? watched : NULL;
	return admin_next_tenant(request->service->admin, &request->caller, last);
}

json_t *
json_count(uint64_t count)
{
	return json_integer((json_int_t)MIN(count, (uint64_t)MG_JSON_MAX_SAFE));
}

json_t *
json_fingerprint(uint64_t fingerprint)
{
	return fingerprint != 0 ? json_sprintf(MG_FINGERPRINT_FORMAT, fingerprint) : json_null();
}
