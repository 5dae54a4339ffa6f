/* Backup, vacuum and check: each is one job on the running tenant. */
#include <stdlib.h>

#include "supervisor/service/tenants/job.h"

struct errand {
	struct upkeep_job job;
	struct tenant *tenant;
	const char *event;
};

static void
send_backup(struct upkeep_job *job, const struct tenant *tenant)
{
	reply_header(job->request, "Content-Disposition", "attachment; filename=\"%s.sqlite\"",
	    tenant->name);
	reply_file(job->request,
	    &(struct file_body){
		.type = "application/vnd.sqlite3", .fd = job->fd, .size = job->size });
}

static void
errand_done(struct upkeep_job *job)
{
	struct errand *errand = CONTAINER_OF(job, struct errand, job);

	if (job->error.code != MG_OK) {
		audit_refuse(job->request, &job->error);
	} else {
		audit(job->request, errand->event, "tenant=%s", errand->tenant->name);
		if (job->upkeep.action == MG_UPKEEP_BACKUP)
			send_backup(job, errand->tenant);
		else
			reply_json(job->request, 200, json_incref(job->report));
	}
	json_decref(job->report);
	tenant_unref(errand->tenant);
	free(errand);
}

static void
run_errand(
    struct request *request, struct tenant *tenant, enum mg_upkeep_action action, const char *event)
{
	struct errand *errand = malloc(sizeof *errand);

	if (errand == NULL) {
		reply_json(request, 500, NULL);
		return;
	}
	*errand = (struct errand){
		.job = { .request = request, .upkeep.action = action, .done = errand_done },
		.tenant = tenant_ref(tenant),
		.event = event
	};
	upkeep_run(&errand->job, tenant);
}

void
admin_backup(struct request *request, struct tenant *tenant)
{
	run_errand(request, tenant, MG_UPKEEP_BACKUP, "tenant-backed-up");
}

void
admin_vacuum(struct request *request, struct tenant *tenant)
{
	run_errand(request, tenant, MG_UPKEEP_VACUUM, "tenant-vacuumed");
}

void
admin_check(struct request *request, struct tenant *tenant)
{
	run_errand(request, tenant, MG_UPKEEP_CHECK, "tenant-checked");
}
