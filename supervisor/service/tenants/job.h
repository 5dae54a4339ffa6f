/* supervisor/service/tenants/job.h: running an upkeep job for a request, as a query of its caller.
 * Ownership: embed a job in the state that needs it, and keep it until done() is called, which
 * happens once for each start and perhaps before the start returns. */
#pragma once
#include "protocol/ipc/upkeep.h"
#include "supervisor/engine/query/submit.h"
#include "supervisor/service/tenants/admin.h"
#include "supervisor/store/catalog/folder.h"

struct upkeep_job {
	struct request *request; /* if its client hangs up, the job is cancelled */
	struct mg_upkeep upkeep;
	void (*done)(struct upkeep_job *);

	struct mg_error error; /* MG_OK after success, with one of these results: */
	struct mg_upkeep_facts facts;
	json_t *report; /* the owner's to release; of an upload, an array of warnings */
	int fd; /* the owner's to close */
	uint64_t size;

	struct query *query;
	struct tenant *scratch;
	bool abandoned;
};

/* An upload on its way to being a tenant's database. */
struct stage {
	struct upkeep_job job;
	struct task task;
	struct path directory; /* empty until it is started */
	const char *name;
};

void upkeep_run(struct upkeep_job *, struct tenant *);
/* Runs it on a folder that no other worker uses. done() waits until the worker has exited. */
void upkeep_run_in(struct upkeep_job *, const char *name, const char *directory);

/* Moves the request's upload to a new folder under staging/, and has a worker admit it. The job's
 * request and done are set, and the name is borrowed. */
void stage_upload(struct stage *, const char *name);
/* Adds the upload's warnings to the answer, which it takes and returns. */
json_t *stage_add_warnings(const struct stage *, json_t *answer);
/* Removes the folder, if it is still there. */
void stage_discard(const struct stage *, struct server *);
