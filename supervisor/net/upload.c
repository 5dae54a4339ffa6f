#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/file.h"
#include "supervisor/engine/budget/account.h"
#include "supervisor/net/exchange.h"

struct upload {
	struct task task;
	struct exchange *exchange;
	int fd;
	char path[sizeof((struct request){ 0 }).upload];
	uint64_t size;
	struct account *account;
	struct mg_space_claim claim;
	struct mg_error error;
};

static bool
append(struct upload *upload, const struct mg_buffer *bytes)
{
	if (upload->fd == -1)
		upload->fd = open(upload->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (upload->fd == -1 ||
	    !mg_file_write(upload->fd, bytes->data, bytes->length, upload->size))
		return mg_fail_errno(&upload->error, "could not store the upload");
	upload->size += bytes->length;
	return true;
}

static void
write_part(struct task *task)
{
	struct upload *upload = CONTAINER_OF(task, struct upload, task);

	if (upload->error.code == MG_OK)
		append(upload, &upload->exchange->request.body);
}

static void
part_written(struct task *task)
{
	struct upload *upload = CONTAINER_OF(task, struct upload, task);
	struct request *request = &upload->exchange->request;

	request->body.length = 0;
	disk_settle(
	    request->service->engine, upload->account, &upload->claim, 0, (int64_t)upload->size);
	if (upload->error.code != MG_OK)
		reply_error(request, &upload->error);
	else
		exchange_resume(upload->exchange);
}

/* That of the tenant which the path names, or one of its own if there is none yet. */
static struct account *
account_for(struct engine *engine, const char *name)
{
	const struct tenant *tenant = name != NULL ? tenant_find(engine, name) : NULL;
	struct account *account =
	    tenant != NULL ? account_ref(tenant->account) : account_new(engine->account);

	if (tenant == NULL && account != NULL)
		account->weight = engine->settings->weight;
	return account;
}

void
upload_flush(struct exchange *exchange)
{
	struct request *request = &exchange->request;
	struct engine *engine = request->service->engine;
	struct upload *upload = exchange->upload;
	struct mg_lease lease;

	if (upload == NULL) {
		struct mg_id name = mg_id_random();

		if ((upload = calloc(1, sizeof *upload)) == NULL ||
		    (upload->account = account_for(engine, request->params[0])) == NULL) {
			free(upload);
			reply_json(request, 0, NULL);
			return;
		}
		exchange->upload = upload;
		upload->exchange = exchange;
		upload->fd = -1;
		snprintf(upload->path, sizeof upload->path, "%s/upload-%s", MG_DIR_STAGING,
		    mg_id_format(&name).text);
		memcpy(request->upload, upload->path, sizeof request->upload);
	}
	lease = disk_lease(
	    engine, upload->account, &upload->claim, MG_SPACE_DATA, (int64_t)request->body.length);
	if (lease.bytes < (int64_t)request->body.length)
		mg_space_refuse(
		    &upload->error, MG_SPACE_COPY, lease.held, engine->settings->min_free_space);
	upload->task = (struct task){ .work = write_part, .done = part_written, .charged = true };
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
	struct engine *engine = exchange->request.service->engine;
	struct upload *upload = exchange->upload;

	if (upload == NULL)
		return;
	disk_settle(engine, upload->account, &upload->claim, 0, 0);
	account_unref(upload->account);
	upload->task = (struct task){ .work = remove_file };
	offload_submit(engine->files, &upload->task);
}
