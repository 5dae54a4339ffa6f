#include "supervisor/front/json/copy.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "protocol/ipc/upkeep.h"
#include "protocol/system/datadir.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/engine/tenant/close.h"
#include "supervisor/front/json/call.h"
#include "supervisor/server.h"
#include "supervisor/service/cursor.h"
#include "supervisor/store/catalog/change.h"
#include "supervisor/store/catalog/folder.h"

#define CHUNK_SIZE (INT64_C(16) << 20)

/* The call is held for as long as the folder exists. */
struct copy {
	struct call call;
	struct server *server;
	struct session *session;
	struct tenant *scratch;
	struct task task;
	struct path directory;
	struct mg_status status; /* of the backup */
	struct mg_error error;
	int fd;
	off_t size;
	atomic_bool abandoned;
};

static void
destroy(struct call *call)
{
	struct copy *copy = (struct copy *)call;

	if (copy->session != NULL)
		session_unref(copy->session);
	tenant_unref(copy->scratch);
	free(copy);
}

static void
remove_folder(struct task *task)
{
	folder_remove(CONTAINER_OF(task, struct copy, task)->directory.text);
}

static void
folder_removed(struct task *task)
{
	call_drop(&CONTAINER_OF(task, struct copy, task)->call);
}

static void
discard(void *arg, const struct mg_error *error)
{
	struct copy *copy = arg;

	(void)error; /* no receipt speaks of a copy, so there is nothing to settle */
	copy->task = (struct task){ .work = remove_folder, .done = folder_removed };
	catalog_sweep(copy->server->catalog, &copy->task);
}

static void
session_closed(void *arg)
{
	struct copy *copy = arg;

	cursors_drop(copy->server, copy->scratch);
	if (!tenant_close(copy->scratch, discard, copy))
		discard(copy, NULL);
}

/* From the end backwards, giving up each part of the backup as it is copied, so that the two never
 * take much more space than one. */
static bool
move_bytes(struct copy *copy, int to)
{
	for (off_t end = copy->size, start; end > 0 && !copy->abandoned; end = start) {
		off_t at = start = MAX(end - CHUNK_SIZE, 0);

		if (lseek(to, start, SEEK_SET) == -1)
			return false;
		while (at < end)
			if (sendfile(to, copy->fd, &at, (size_t)(end - at)) <= 0)
				return false;
		if (ftruncate(copy->fd, start) == -1)
			return false;
	}
	return true;
}

static void
fill_folder(struct task *task)
{
	struct copy *copy = CONTAINER_OF(task, struct copy, task);

	if (folder_make(copy->directory.text, &copy->error)) {
		int to = open(path_join(copy->directory.text, MG_FILE_DATABASE).text,
		    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

		if (to == -1 || !move_bytes(copy, to))
			mg_fail_errno(&copy->error, "could not copy the tenant");
		if (to != -1)
			close(to);
	}
	close(copy->fd);
}

static bool
session_unused(const struct session *session)
{
	return session != NULL && !session->closed && !session->lost && session->worker == NULL &&
	    !session_busy(session) && session->on_close == NULL && session->prepared_bytes == 0;
}

static bool
move_session(struct copy *copy)
{
	struct session *session = copy->session;
	struct tenant *original = session->tenant;

	if (copy->abandoned || !session_unused(session))
		return mg_fail(&copy->error, MG_SESSION_LOST,
		    "the session was closed or used while the tenant was being copied");
	copy->scratch = tenant_scratch(&copy->server->engine, original->name, copy->directory.text,
	    original->overrides, &copy->error);
	if (copy->scratch == NULL)
		return false;
	session_move(session, copy->scratch);
	session->on_close = session_closed;
	session->arg = copy;
	return true;
}

static void
folder_filled(struct task *task)
{
	struct copy *copy = CONTAINER_OF(task, struct copy, task);
	struct call *call = &copy->call;
	struct mg_envelope failure = { .body = MG_BODY_ERROR, .message = copy->error.message };

	if (copy->error.code == MG_OK && move_session(copy)) {
		typed_prefix(&call->prefix, &copy->status);
		mg_buffer_printf(&call->prefix, "\"size\":%lld", (long long)copy->size);
		typed_suffix(&call->prefix, &copy->status);
		reply_bytes(call->request, 200, format_types[MG_FORMAT_TYPED], call->prefix.data,
		    call->prefix.length);
		return;
	}
	failure.status = copy->status;
	mg_status_end(&failure.status, copy->error.code);
	session_close(copy->session, MG_REASON_SESSION_CLOSED);
	reply_json(call->request, mg_envelope_http_status(&failure), mg_envelope_build(&failure));
	discard(copy, NULL);
}

static void
abandon(void *arg)
{
	((struct copy *)arg)->abandoned = true;
}

static bool
accept_backup(struct call *call, struct query_result *result, struct mg_error *error)
{
	(void)call;
	return (result->fd != -1 && result->size <= INT64_MAX) ||
	    mg_fail(error, MG_WORKER_CRASHED, "the worker's answer is malformed");
}

static void
take_backup(struct call *call, struct query_result *result)
{
	struct copy *copy = (struct copy *)call;
	struct mg_id name = mg_id_random();

	call_hold(call);
	call->request->on_hangup = abandon;
	copy->abandoned = call->hung_up;
	copy->status = result->envelope.status;
	copy->fd = result->fd;
	copy->size = (off_t)result->size;
	result->fd = -1;
	copy->directory = path_join(MG_DIR_STAGING, mg_id_format(&name).text);
	copy->task = (struct task){ .work = fill_folder, .done = folder_filled };
	catalog_sweep(copy->server->catalog, &copy->task);
}

static void
observe_backup(struct call *call, const struct query_result *result)
{
	struct copy *copy = (struct copy *)call;

	if (result->envelope.status.code != MG_OK && copy->session != NULL)
		session_close(copy->session, MG_REASON_SESSION_CLOSED);
}

static void
read_body(void *arg, const json_t *body)
{
	struct mg_upkeep backup = { .action = MG_UPKEEP_BACKUP };
	struct call *call = arg;

	options_read(&call->options, call->request, body, "query_id");
	call->spec.job =
	    (struct mg_job){ .op = MG_OP_UPKEEP, .max_rows = INT64_MAX, .max_bytes = INT64_MAX };
	mg_items_add_text(
	    &call->spec.payload.items, MG_ITEM_ARGUMENT, (const char *)&backup, sizeof backup);
	call_seal(call);
}

/* The backup is no request of the session, whose worker must never open the tenant itself. */
static void
submit(void *arg, bool parsed)
{
	struct copy *copy = arg;
	struct call *call = &copy->call;
	struct request *request = call->request;
	struct session *session;

	if (!parsed ||
	    !options_admit(
		&call->options, request, request_header(request, MG_HEADER_SESSION), &session)) {
		call_drop(call);
		return;
	}
	if (session != NULL) {
		copy->session = session_ref(session);
		call->spec.tenant = session->tenant;
	}
	if (!session_unused(session))
		options_flaw(&call->options, FLAW_REFUSED, MG_INVALID_QUERY_OPTIONS,
		    "a copy must be the first request of a session");
	else
		event_del(&session->idle); /* however long the copy takes */
	call_hold(call);
	call_submit(call, NULL);
	/* Its client asks for its status, and cancels it, in the session's name. */
	if (call->query != NULL && session != NULL)
		call->query->record->session = session->id;
	call_drop(call);
}

void
copy_start(struct request *request)
{
	struct copy *copy = (struct copy *)call_new(request, sizeof *copy);

	if (copy == NULL)
		return;
	copy->server = request->server;
	copy->call.accept = accept_backup;
	copy->call.answer = take_backup;
	copy->call.observe = observe_backup;
	copy->call.destroy = destroy;
	request_parse(request, read_body, submit, copy);
}
