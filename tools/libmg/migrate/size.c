#include "tools/libmg/migrate/size.h"

#include <stdlib.h>
#include <sys/param.h>

#include "protocol/api/json.h"
#include "protocol/text/units.h"
#include "tools/libmg/migrate/visit.h"

#define ASK_MS 5000
#define PATH_SIZE 256

int64_t
size_limit(const json_t *figures)
{
	int64_t limit = json_integer_value(json_object_get(figures, "max_request_bytes"));

	return limit > 0 ? limit : INT64_MAX;
}

/* Where the caller may not ask, the server refuses the request itself. */
static int64_t
ask_limit(struct mgc_db *db, const char *tenant)
{
	json_auto_t *figures = NULL;
	struct mgc_outcome outcome;
	struct mgc_reply reply;
	struct mg_error error;
	char path[PATH_SIZE];

	snprintf(path, sizeof path, "/admin/tenants/%s", tenant);
	if (mgc_call(
		db, &(struct mgc_call){ .path = path, .timeout_ms = ASK_MS }, &reply, &outcome))
		figures = mg_json_parse(reply.body, reply.body_length, &error);
	mgc_reply_free(&reply);
	return size_limit(figures);
}

/* If the ledger cannot be read, the tenant's turn will show it. */
static bool
look_for_excess(struct visitor *visitor)
{
	json_t *answer = visit_read(visitor, false);
	const struct plan *plan = visitor->visit->plan;
	int64_t limit = visitor->visit->request_limit;

	json_decref(answer);
	if (answer == NULL || !plan_has_work(plan))
		return true;
	for (const struct task *task = plan->tasks; task < plan->tasks + plan->count; task++) {
		if (up_request_size(task) <= limit)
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
	     each++) {
		struct task whole = { .migration = run->goal.down ? each->down : each };
		int64_t size = whole.migration != NULL ? up_request_size(&whole) : 0;

		largest = MAX(largest, size);
	}
	STAILQ_FOREACH(visit, &run->visits, link) {
		/* A copy, so that the tenant's turn starts afresh. */
		struct visit look = *visit;

		if (atomic_load(&run->cancelled))
			break;
		if (look.request_limit == 0)
			look.request_limit = ask_limit(run->db, look.tenant);
		if (largest > look.request_limit)
			visit_tenant(run, &look, look_for_excess);
		free(look.failure);
		if (run->outcome.kind != MGC_OK)
			return false;
	}
	return true;
}
