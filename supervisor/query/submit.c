#include "supervisor/query/submit.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "protocol/ipc/file.h"
#include "supervisor/query/query.h"
#include "supervisor/query/scheduler.h"
#include "supervisor/query/session.h"
#include "supervisor/tenants/move/move.h"

bool
payload_seal(struct payload *payload, struct mg_error *error)
{
	const int seals = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE;

	if (payload->items.failed)
		return mg_fail(error, MG_MEMORY_LIMIT_EXCEEDED, "no memory for the request");
	payload->size = payload->items.length;
	if (payload->size <= MG_INLINE_MAX)
		return true;
	payload->fd = memfd_create("request", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	payload->in_file = payload->fd != -1;
	if (!payload->in_file ||
	    !mg_file_write(payload->fd, payload->items.data, payload->size, 0) ||
	    fcntl(payload->fd, F_ADD_SEALS, seals) == -1)
		return mg_fail_errno(error, "could not hold the request");
	mg_buffer_free(&payload->items);
	return true;
}

void
payload_free(struct payload *payload)
{
	if (payload->in_file)
		close(payload->fd);
	mg_buffer_free(&payload->items);
	*payload = (struct payload){ 0 };
}

/* A request refused here never has a status. */
static struct query *
turn_away(struct query_spec *spec, const struct mg_error *error)
{
	struct query_result result = { .envelope = mg_envelope_refusal(&spec->id, error),
		.fd = -1 };

	payload_free(&spec->payload);
	spec->done(spec->arg, &result);
	return NULL;
}

static bool
pre_cancels(const struct record *record, const struct query_spec *spec)
{
	struct mg_id session = spec->session != NULL ? spec->session->id : (struct mg_id){ { 0 } };

	return record->status.state == MG_PRE_CANCELLED &&
	    mg_id_equal(&record->owner, &spec->caller->owner) &&
	    mg_id_equal(&record->session, &session);
}

/* Whether a caller's request may be registered. *earlier is the pre-cancel that it meets. */
static bool
may_register(const struct query_spec *spec, struct record **earlier, struct mg_error *error)
{
	struct server *server = spec->tenant->server;
	enum rejection rejection = REJECTED_FULL;

	*earlier = registry_find(server->registry, &spec->id);
	if (!spec->workerless && server->lifecycle >= LIFECYCLE_DRAINING) {
		rejection = REJECTED_DRAINING;
		mg_fail(error, MG_QUERY_REGISTRY_FULL, "the server is draining");
	} else if (*earlier != NULL && !pre_cancels(*earlier, spec)) {
		rejection = REJECTED_CONFLICT;
		mg_fail(error, MG_QUERY_ID_CONFLICT, "the query id is in use; choose a new one");
	} else if (*earlier != NULL || spec->workerless || scheduler_has_room(spec, error)) {
		return true;
	}
	server->metrics.rejections[rejection]++;
	return false;
}

static bool
tenant_admits(const struct query_spec *spec, struct mg_error *error)
{
	const struct tenant *tenant = spec->tenant;
	enum mg_op op = spec->job.op;

	if (op != MG_OP_RECONCILE &&
	    (move_elsewhere(tenant) || (spec->caller != NULL && op != MG_OP_UPKEEP)) &&
	    !move_check(tenant, error))
		return false;
	if (tenant->closed && op != MG_OP_RECONCILE)
		return mg_fail(error, MG_TENANT_SUSPENDED,
		    "tenant \"%s\" is being restored, moved or dropped", tenant->name);
	if (tenant->suspended && spec->caller != NULL && op != MG_OP_UPKEEP)
		return mg_fail(
		    error, MG_TENANT_SUSPENDED, "tenant \"%s\" is suspended", tenant->name);
	return true;
}

static void
register_query(struct query *query, struct record *pre_cancel)
{
	struct server *server = query->server;

	if (pre_cancel != NULL) {
		registry_remove(server->registry, pre_cancel);
		free(pre_cancel);
	}
	registry_add(server->registry, query->record);
	query->registered = true;
	server->metrics.sql_queries++;
}

static bool
set_going(struct query *query, const struct mg_error *refusal, struct mg_error *error)
{
	if (refusal != NULL) {
		*error = *refusal;
		return false;
	}
	if (query->spec.workerless) {
		query_end_succeeded(query, &(struct query_result){ .fd = -1 });
		return true;
	}
	if (!query_show(query, error))
		return false;
	query_set_deadline(query, query->limit_ns);
	if (query->spec.session != NULL)
		session_enqueue(query);
	else
		scheduler_admit(query);
	return true;
}

struct query *
query_submit(struct query_spec *spec)
{
	struct record *pre_cancel = NULL;
	struct mg_error error;
	struct query *query;
	bool cancelled;

	if (spec->caller != NULL && !may_register(spec, &pre_cancel, &error))
		return turn_away(spec, &error);
	if ((query = query_new(spec)) == NULL) {
		mg_fail(&error, MG_QUERY_REGISTRY_FULL, "the server is out of memory");
		return turn_away(spec, &error);
	}
	cancelled = pre_cancel != NULL;
	if (spec->caller != NULL)
		register_query(query, pre_cancel);
	if (cancelled)
		query_end_cancelled(query, MG_REASON_REQUEST);
	else if (!tenant_admits(spec, &error) || !set_going(query, spec->refusal, &error))
		query_end_failed(query, &error);
	return query->stage == STAGE_ENDED ? NULL : query;
}
