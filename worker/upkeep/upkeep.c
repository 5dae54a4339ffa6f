#include "worker/upkeep/upkeep.h"

#include <inttypes.h>
#include <stdio.h>

#include "worker/db/connection.h"
#include "worker/db/limits.h"
#include "worker/db/sql.h"
#include "worker/job.h"

/* Writers wait meanwhile, so it is short. If readers outlast it, a later checkpoint shrinks the
 * file. */
#define CHECKPOINT_WAIT_MS 250

bool
upkeep_size(struct worker *worker, int64_t *out)
{
	int64_t pages, page_size;

	if (!sql_integer(worker, "PRAGMA page_count", &pages) ||
	    !sql_integer(worker, "PRAGMA page_size", &page_size))
		return false;
	*out = pages * page_size;
	return true;
}

static bool
upkeep_vacuum(struct worker *worker, const struct mg_upkeep *upkeep)
{
	char report[128];
	int64_t before, after;

	(void)upkeep;
	if (!turn_take(worker, false) || !upkeep_size(worker, &before) ||
	    !connection_vacuum(worker) || !upkeep_size(worker, &after))
		return false;
	if (!connection_checkpoint(worker, CHECKPOINT_WAIT_MS, true))
		worker->error.code = MG_OK;
	snprintf(report, sizeof report,
	    "{\"before_bytes\":%" PRId64 ",\"after_bytes\":%" PRId64 "}", before, after);
	return job_return(worker, report, strlen(report));
}

static bool (*const actions[MG_NUPKEEP_ACTIONS])(struct worker *, const struct mg_upkeep *) = {
	[MG_UPKEEP_BACKUP] = upkeep_backup,
	[MG_UPKEEP_CHECK] = upkeep_check,
	[MG_UPKEEP_VACUUM] = upkeep_vacuum,
	[MG_UPKEEP_ADMIT] = upkeep_admit,
	[MG_UPKEEP_RETIRE] = upkeep_retire,
	[MG_UPKEEP_ADVANCE] = upkeep_advance,
};

#define AS_NAME(id, name) name,
static const char *const names[] = { MG_UPKEEP_ACTIONS(AS_NAME) };

bool
upkeep_run(struct worker *worker)
{
	struct mg_upkeep upkeep = { .action = MG_NUPKEEP_ACTIONS };
	struct mg_value argument;
	const char *name;

	if (mg_items_take(&worker->items, MG_ITEM_ARGUMENT, &argument) &&
	    argument.length == sizeof upkeep)
		memcpy(&upkeep, argument.bytes, sizeof upkeep);
	if (upkeep.action >= MG_NUPKEEP_ACTIONS)
		return mg_fail(&worker->error, MG_QUERY_FAILED, "the upkeep job is malformed");
	name = names[upkeep.action];
	job_describe(worker, 0, name, strlen(name));
	job_start_statement(worker, 0);
	limits_lift_temp(worker);
	if (!job_phase(worker, MG_EXECUTING) || !actions[upkeep.action](worker, &upkeep))
		return false;
	job_complete_statement(worker);
	return true;
}
