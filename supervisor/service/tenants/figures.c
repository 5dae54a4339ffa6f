#include "supervisor/service/tenants/figures.h"

#include <bsd/string.h>
#include <math.h>

#include "protocol/api/json.h"
#include "protocol/system/datadir.h"
#include "supervisor/service/job.h"
#include "supervisor/service/tenants/jobs.h"

struct figures
figures_copy(const struct tenant *tenant)
{
	struct figures figures = { .id = tenant->id,
		.state = tenant_state_name(tenant),
		.running = queries_counts(tenant->queries)->running,
		.queued = queries_counts(tenant->queries)->queued,
		.sessions = tenant->holds.sessions,
		.usage = tenant->usage,
		.cpu_ns = tenant_cpu_ns(tenant),
		.max_request_bytes = tenant->settings.max_request_size,
		.expires_at_ms = tenant->expires_at_ms,
		.weight = tenant->settings.weight,
		.cpu_percent = llround(100 * account_load(tenant->account)),
		.memory_bytes = tenant->account->bytes[RESOURCE_MEMORY],
		.disk_bytes = disk_other_bytes(tenant) };

	strlcpy(figures.name, tenant->name, sizeof figures.name);
	return figures;
}

void
figures_measure(void *arg)
{
	struct figures *figures = arg;

	figures->wal_bytes = folder_file_size(figures->name, MG_FILE_DATABASE "-wal");
	figures->size_bytes =
	    folder_file_size(figures->name, MG_FILE_DATABASE) + figures->wal_bytes;
	figures->disk_bytes += figures->size_bytes;
}

static void
measure(struct admin_job *job)
{
	char origin[ORIGIN_SIZE] = "";

	figures_measure(job->state);
	if (principal_runs_server(&job->caller))
		folder_read(folder_of(job->figures->name).text, ORIGIN_FILE, origin, sizeof origin);
	job->report =
	    origin[0] != '\0' ? json_pack("{s:o}", "origin", mg_json_text(origin)) : json_object();
}

void
admin_measure(struct admin_job *job)
{
	struct figures *figures;

	if (!job_permit(job, ACCESS_LIST, 0) ||
	    (figures = job_state(job, sizeof *figures, NULL)) == NULL)
		return;
	*figures = figures_copy(job->tenant);
	job->figures = figures;
	job_offload(job, measure, job_end);
}
