#include "worker/process/start.h"

#include <bsd/unistd.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "worker/db/connection.h"
#include "worker/db/limits.h"
#include "worker/job.h"
#include "worker/process/nursery.h"
#include "worker/process/sandbox.h"
#include "worker/process/template.h"

static void
set_name(const struct worker *worker, const char *name)
{
	prctl(PR_SET_NAME, name);
	setproctitle("-%s %s", name, worker->open.directory);
}

void
start_worker(struct worker *worker)
{
	struct mg_message message;
	bool confined;

	job_receive(worker, &message, &(struct mg_parcel){ 0 });
	if (message.type != MG_MSG_OPEN)
		_exit(EXIT_FAILURE);
	worker->open = message.open;
	worker->open.directory[sizeof worker->open.directory - 1] = '\0';
	confined = sandbox_enter(&worker->open, &worker->error);
	limits_reset(worker);
	if (worker->open.template) {
		set_name(worker, "mg-template");
		if (!confined)
			_exit(EXIT_FAILURE);
		template_serve(worker);
	}
	nursery_open();
	set_name(worker, "mg-worker");
	if (worker->open.template)
		template_claim(worker);
	worker->spent = !confined || !sandbox_end_forks(&worker->error);
	/* If this fails, the first job tries again, with a deadline to wait by and a caller to
	 * tell. */
	if (!worker->spent && !worker->open.unopened)
		connection_open(worker);
}
