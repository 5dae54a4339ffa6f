/* A dry run's copy of a tenant. The job lives on after its answer, for as long as the folder. */
#include <fcntl.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/service/job.h"
#include "supervisor/service/spool.h"
#include "supervisor/service/tenants/jobs.h"

#define CHUNK_SIZE (INT64_C(1) << 20)

/* From the end backwards, giving up each part of the backup as it is copied, so that the two never
 * take much more space than one. */
static bool
move_bytes(struct admin_job *job, int to)
{
	for (off_t end = job->size, start; end > 0 && !job->abandoned; end = start) {
		off_t at = start = MAX(end - CHUNK_SIZE, 0);

		if (lseek(to, start, SEEK_SET) == -1)
			return false;
		while (at < end)
			if (sendfile(to, job->backup->fd, &at, (size_t)(end - at)) <= 0)
				return false;
		if (ftruncate(job->backup->fd, start) == -1)
			return false;
	}
	return true;
}

static void
fill_folder(struct admin_job *job)
{
	int to;

	if (!job_make_staged(job))
		return;
	to = open(path_join(job->staged.text, MG_FILE_DATABASE).text,
	    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (to == -1 || !move_bytes(job, to))
		mg_fail_errno(&job->error, "could not copy the tenant");
	if (to != -1)
		close(to);
}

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
		job_offload(job, fill_folder, move_session);
	else
		job_end(job);
}
