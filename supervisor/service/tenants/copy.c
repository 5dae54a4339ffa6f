/* A dry run's copy of a tenant. The job lives on after its answer, for as long as the folder. */
#include "supervisor/engine/query/session.h"
#include "supervisor/service/spool.h"
#include "supervisor/service/tenants/jobs.h"
#include "supervisor/service/tenants/upkeep.h"

static void
session_closed(void *job)
{
	job_close_scratch(job, job_end);
}

static void
move_session(struct admin_job *job)
{
	struct session *session = *(struct session **)job->state;
	const struct tenant *original = session_tenant(session);

	if (job->abandoned || !session_is_new(session))
		mg_fail(&job->error, MG_SESSION_LOST,
		    "the session was closed or used while the tenant was being copied");
	else
		job->scratch = tenant_scratch(job->admin->engine, original->name, job->staged.text,
		    original->overrides, &job->error);
	if (job->scratch == NULL) {
		job_end(job);
		return;
	}
	disk_set_database(job->scratch, (struct mg_database_size){ .file = job->size });
	spool_unref(job->backup); /* it is empty by now */
	job->backup = NULL;
	session_hand_over(session, job->scratch, session_closed, job);
	job_answer(job);
}

static void
release(struct admin_job *job)
{
	struct session *session = *(struct session **)job->state;

	session_close(session, MG_REASON_SESSION_CLOSED);
	session_unref(session);
}

/* Who could take the backup may copy it, so there is no more to permit. */
void
admin_copy(struct admin_job *job, struct session *session, struct query_result *backup)
{
	job->size = (int64_t)backup->size;
	if (job_state(job, sizeof(struct session *), release) == NULL) {
		session_close(session, MG_REASON_SESSION_CLOSED);
		return;
	}
	*(struct session **)job->state = session_ref(session);
	if ((job->backup = spool_of_backup(session_tenant(session), backup, &job->error)) != NULL)
		job_offload(job, upkeep_move_backup, move_session);
	else
		job_end(job);
}
