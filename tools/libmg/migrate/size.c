#include "tools/libmg/migrate/size.h"

#include <stdlib.h>
#include <sys/param.h>

#include "protocol/api/json.h"
#include "protocol/text/units.h"
#include "tools/libmg/migrate/visit.h"

#define ASK_MS 5000
#define PATH_SIZE 256

/* Of the statements from this one on. The request is a little larger. */
static int64_t
request_size(const struct migration *migration, size_t first)
{
	size_t size = 0;

	for (size_t i = first; i < migration->count; i++)
		if (migration->statements[i].sql != NULL)
			size +=
			    json_dumpb(migration->statements[i].sql, NULL, 0, JSON_ENCODE_ANY) + 1;
	return (int64_t)size;
}

/* Where the caller may not ask, the server refuses the request itself. */
static int64_t
ask_limit(struct mgc_db *db, const char *path)
{
	struct mgc_outcome outcome;
	struct mgc_reply reply;
	struct mg_error error;
	json_t *answer = NULL;
	const char *text;
	int64_t limit;

	if (mgc_call(
		db, &(struct mgc_call){ .path = path, .timeout_ms = ASK_MS }, &reply, &outcome))
		answer = mg_json_parse(reply.body, reply.body_length, &error);
	text = mg_json_cstring(
	    json_object_get(json_object_get(answer, "settings"), "max_request_size"));
	if (text == NULL || !mg_size_parse(text, &limit))
		limit = INT64_MAX;
	json_decref(answer);
	mgc_reply_free(&reply);
	return limit;
}

/* If the ledger cannot be read, the tenant's turn will show it. */
static bool
look_for_excess(struct visitor *visitor)
{
	json_t *answer = visit_read(visitor, false);
	const struct plan *plan = visitor->visit->plan;
	char path[PATH_SIZE];
	int64_t limit;

	json_decref(answer);
	if (answer == NULL || !plan_has_work(plan))
		return true;
	snprintf(path, sizeof path, "/admin/tenants/%s", visitor->visit->tenant);
	limit = ask_limit(visitor->run->db, path);
	for (const struct task *task = plan->tasks; task < plan->tasks + plan->count; task++) {
		if (request_size(task->migration, task->done) <= limit)
			continue;
		outcome_fail(&visitor->run->outcome, MGC_REFUSED,
		    mg_codes[MG_REQUEST_BODY_TOO_LARGE].name,
		    "%s is larger than max_request_size, which is %s for %s; split the file, or raise "
		    "that setting",
		    task->migration->name, mg_size_format(limit).text, visitor->visit->tenant);
		break;
	}
	return true;
}

bool
size_check(struct mgc_migrate *run)
{
	int64_t largest = 0;
	struct visit *visit;

	for (const struct migration *each = run->set.all; each < run->set.all + run->set.count;
	     each++)
		largest = MAX(largest,
		    MAX(request_size(each, 0),
			each->down != NULL ? request_size(each->down, 0) : 0));
	if (largest <= ask_limit(run->db, "/admin/status"))
		return true;
	STAILQ_FOREACH(visit, &run->visits, link) {
		/* A copy, so that the tenant's turn starts afresh. */
		struct visit look = { .tenant = visit->tenant, .named = visit->named };

		if (visit->tenant != NULL && !atomic_load(&run->cancelled))
			visit_tenant(run, &look, look_for_excess);
		free(look.failure);
		if (run->outcome.kind != MGC_OK)
			return false;
	}
	return true;
}
