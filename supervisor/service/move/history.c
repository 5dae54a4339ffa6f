#include "supervisor/service/move/history.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "supervisor/engine/history/history.h"
#include "supervisor/service/archive/rebuild.h"
#include "supervisor/service/job.h"

struct transfer {
	struct admin_job *job;
	struct mg_id tenant;
	struct archive_file file;
	const char *upload;
	struct path waiting; /* the folder */
	struct archive_files own;
	struct history_waiter waiter;
};

static void
release(struct admin_job *job)
{
	archive_files_free(&((struct transfer *)job->state)->own);
}

static struct transfer *
transfer_new(struct admin_job *job, const struct history_args *args)
{
	struct transfer *transfer;

	if (!job_permit(job, ACCESS_SERVER_ADMIN, 0) ||
	    (transfer = job_state(job, sizeof *transfer, release)) == NULL)
		return NULL;
	*transfer = (struct transfer){ .job = job,
		.tenant = args->tenant,
		.upload = args->upload,
		.waiting = path_join(MG_DIR_STAGING, mg_id_format(&args->tenant).text) };
	if (args->file != NULL && !archive_file_parse(args->file, &transfer->file))
		mg_fail(&job->error, MG_INVALID, "that is not the name of a base or a segment");
	else if (rebuild_possible(job->admin->engine, &job->error))
		return transfer;
	job_end(job);
	return NULL;
}

static void
list_own(struct admin_job *job)
{
	struct transfer *transfer = job->state;
	struct archive_source source = archive_in_folder(MG_DIR_ARCHIVE, &transfer->tenant);

	source.list(&source, &transfer->own, &job->error);
}

static void
report_own(struct admin_job *job)
{
	const struct archive_files *own = &((struct transfer *)job->state)->own;
	json_t *files = json_array();
	bool ok = true;

	for (size_t i = 0; ok && i < own->count; i++)
		ok = json_array_append_new(files,
			 json_pack("{s:s, s:I}", "name", own->all[i].name, "size",
			     (json_int_t)own->all[i].size)) == 0;
	job->report = json_pack("{s:o, s:I}", "files", files, "room",
	    (json_int_t)MAX(disk_history_room(job->admin->engine).left, 0));
	if (!ok || job->report == NULL)
		mg_fail(&job->error, MG_OUT_OF_MEMORY, "out of memory");
	job_end(job);
}

void
move_list_history(struct admin_job *job, const struct history_args *args)
{
	if (transfer_new(job, args) != NULL)
		job_offload(job, list_own, report_own);
}

static void
open_own(struct admin_job *job)
{
	const struct transfer *transfer = job->state;
	struct archive_source source = archive_in_folder(MG_DIR_ARCHIVE, &transfer->tenant);

	if ((job->fd = source.open(&source, &transfer->file, &job->error)) != -1)
		job->size = lseek(job->fd, 0, SEEK_END);
	else if (errno == ENOENT)
		job->error.code = MG_NOT_FOUND;
}

void
move_send_history(struct admin_job *job, const struct history_args *args)
{
	if (transfer_new(job, args) != NULL)
		job_offload(job, open_own, job_end);
}

/* Its records check themselves whenever they are read. */
static void
keep_upload(struct admin_job *job)
{
	const struct transfer *transfer = job->state;
	struct path path = path_join(transfer->waiting.text, transfer->file.name);

	if (folder_sync(transfer->upload, &job->error) &&
	    folder_make(transfer->waiting.text, &job->error) &&
	    rename(transfer->upload, path.text) == -1)
		mg_fail_errno(&job->error, "could not make %s", path.text);
}

void
move_receive_history(struct admin_job *job, const struct history_args *args)
{
	if (transfer_new(job, args) != NULL)
		job_offload(job, keep_upload, job_end);
}

static void
remove_waiting(struct admin_job *job)
{
	folder_remove(((struct transfer *)job->state)->waiting.text);
}

void
move_discard_history(struct admin_job *job, const struct history_args *args)
{
	if (transfer_new(job, args) != NULL)
		job_offload(job, remove_waiting, job_end);
}

/* The newest goes first, so that no crash leaves a hole. What is here from an earlier stay, and is
 * older than all that comes, may not reach up to it, and so goes. */
static bool
move_files_in(const struct transfer *transfer, const struct archive_file *first,
    const struct archive_file *last, struct mg_error *error)
{
	const struct archive_files *own = &transfer->own;

	if (own->count > 0 && last->position >= own->all[own->count - 1].position)
		return mg_fail(error, MG_CONSTRAINT_FAILED,
		    "that history is not older than this node's; check the two nodes' clocks");
	if (!folder_make(MG_DIR_ARCHIVE, error) ||
	    !folder_make(archive_path(&transfer->tenant, "").text, error))
		return false;
	for (size_t i = 0; i < own->count && own->all[i].position < first->position; i++)
		unlink(archive_path(&transfer->tenant, own->all[i].name).text);
	for (const struct archive_file *file = last + 1; file-- > first;)
		if (rename(path_join(transfer->waiting.text, file->name).text,
			archive_path(&transfer->tenant, file->name).text) == -1)
			return mg_fail_errno(
			    error, "could not move %s into the archive", file->name);
	return folder_sync(archive_path(&transfer->tenant, "").text, error);
}

static void
adopt_files(struct admin_job *job)
{
	const struct transfer *transfer = job->state;
	struct archive_source source = archive_in_folder(MG_DIR_STAGING, &transfer->tenant);
	ARCHIVE_AUTO_FILES files = { 0 };
	size_t first = 0;

	list_own(job);
	if (job->error.code != MG_OK || !source.list(&source, &files, &job->error))
		return;
	while (first < files.count && !files.all[first].base)
		first++;
	if (first < files.count)
		move_files_in(
		    transfer, &files.all[first], &files.all[files.count - 1], &job->error);
	remove_waiting(job);
}

static void
adopted(struct admin_job *job)
{
	history_recount(job->tenant);
	job_end(job);
}

/* The tenant's own line has begun by now, unless the archive has no room. */
static void
flushed(struct history_waiter *waiter, const struct mg_error *error)
{
	struct admin_job *job = CONTAINER_OF(waiter, struct transfer, waiter)->job;

	if (error != NULL)
		job_fail(job, error->code, "%s", error->message);
	else
		job_offload(job, adopt_files, adopted);
}

void
move_adopt_history(struct admin_job *job, const struct history_args *args)
{
	struct transfer *transfer = transfer_new(job, args);
	struct tenant *tenant;

	if (transfer == NULL)
		return;
	if ((tenant = tenant_find_id(job->admin->engine, &args->tenant)) == NULL) {
		job_fail(job, MG_NOT_FOUND, "no tenant has that id");
		return;
	}
	job->tenant = tenant_ref(tenant);
	transfer->waiter = (struct history_waiter){ .need = HISTORY_COMMITS, .done = flushed };
	if (job_permit(job, ACCESS_SERVER_ADMIN, TENANT_MAY_UPKEEP))
		history_flush(tenant, &transfer->waiter);
}
