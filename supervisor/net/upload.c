#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/file.h"
#include "supervisor/net/exchange.h"

struct upload {
	struct task task;
	struct exchange *exchange;
	int fd;
	char path[sizeof((struct request){ 0 }).upload];
	uint64_t size;
	int64_t min_free_space;
	struct mg_error error;
};

static bool
append(struct upload *upload, const struct mg_buffer *bytes)
{
	struct statvfs disk;

	if (upload->fd == -1)
		upload->fd = open(upload->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (upload->fd == -1 || fstatvfs(upload->fd, &disk) == -1)
		return mg_fail_errno(&upload->error, "could not store the upload");
	if (disk.f_bavail * disk.f_frsize < bytes->length + (uint64_t)upload->min_free_space)
		return mg_fail(&upload->error, MG_STORAGE_LIMIT_EXCEEDED,
		    "the upload would leave the disk with less than min_free_space");
	if (!mg_file_write(upload->fd, bytes->data, bytes->length, upload->size))
		return mg_fail_errno(&upload->error, "could not store the upload");
	upload->size += bytes->length;
	return true;
}

static void
write_part(struct task *task)
{
	struct upload *upload = CONTAINER_OF(task, struct upload, task);

	append(upload, &upload->exchange->request.body);
}

static void
part_written(struct task *task)
{
	struct upload *upload = CONTAINER_OF(task, struct upload, task);
	struct request *request = &upload->exchange->request;

	request->body.length = 0;
	if (upload->error.code != MG_OK)
		reply_error(request, &upload->error);
	else
		exchange_resume(upload->exchange);
}

void
upload_flush(struct exchange *exchange)
{
	struct request *request = &exchange->request;
	const struct engine *engine = request->service->engine;
	struct upload *upload = exchange->upload;

	if (upload == NULL) {
		struct mg_id name = mg_id_random();

		if ((upload = exchange->upload = calloc(1, sizeof *upload)) == NULL) {
			reply_json(request, 0, NULL);
			return;
		}
		upload->exchange = exchange;
		upload->fd = -1;
		upload->min_free_space = engine->settings->min_free_space;
		snprintf(upload->path, sizeof upload->path, "%s/upload-%s", MG_DIR_STAGING,
		    mg_id_format(&name).text);
		memcpy(request->upload, upload->path, sizeof request->upload);
	}
	upload->task = (struct task){ .work = write_part, .done = part_written };
	exchange_suspend(exchange);
	offload_submit(engine->files, &upload->task);
}

static void
remove_file(struct task *task)
{
	struct upload *upload = CONTAINER_OF(task, struct upload, task);

	if (upload->fd != -1) {
		unlink(upload->path);
		close(upload->fd);
	}
	free(upload);
}

void
upload_release(struct exchange *exchange)
{
	if (exchange->upload == NULL)
		return;
	exchange->upload->task = (struct task){ .work = remove_file };
	offload_submit(exchange->request.service->engine->files, &exchange->upload->task);
}
