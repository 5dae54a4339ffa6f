#include "supervisor/engine/query/submit.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "protocol/system/file.h"
#include "supervisor/engine/history/cause.h"
#include "supervisor/engine/query/query.h"
#include "supervisor/engine/query/scheduler.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/engine/tenant/absent.h"
#include "supervisor/store/receipts/receipts.h"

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

static bool
has_room(const struct query_spec *spec, struct mg_error *error)
{
	if (spec->workerless || scheduler_has_room(spec, error))
		return true;
	spec->tenant->engine->counters->rejections[REJECTED_FULL]++;
	return false;
}

static bool
refuse_id(struct engine *engine, struct mg_error *error)
{
	engine->counters->rejections[REJECTED_CONFLICT]++;
	return mg_fail(error, MG_QUERY_ID_CONFLICT, "the query id is in use; choose a new one");
}

static struct id_scope
scope_of(const struct query_spec *spec)
{
	return (struct id_scope){ .id = spec->id, .tenant = spec->tenant->id };
}

static bool
may_register(const struct query_spec *spec, struct mg_error *error)
{
	struct engine *engine = spec->tenant->engine;
	struct id_scope scope = scope_of(spec);

	if (spec->id_given && registry_find(engine->registry, &scope, NULL) != NULL)
		return refuse_id(engine, error);
	return has_room(spec, error);
}

static bool
show(struct query *query, struct mg_error *error)
{
	if (query->entry != NO_ENTRY)
		return true;
	if (!query_show(query, error))
		return false;
	query_set_deadline(query, query->limit_ns);
	return true;
}

/* A payload from a large body has had its room granted for the parse. */
static bool
hold_payload(struct query *query, struct mg_error *error)
{
	int64_t bytes = (int64_t)(sizeof *query + sizeof *query->record + query->spec.payload.size);

	if (query->spec.job.prepared)
		return hold_ask(&query->hold, bytes, NULL, error) == HOLD_GRANTED;
	hold_set(&query->hold, bytes);
	return true;
}

/* The query, or NULL once that is freed, and what it waits for. */
struct fetch_wait {
	struct query *query;
	struct absent_waiter waiter;
};

static bool set_going(struct query *, struct mg_error *);

/* Frees what a fetch or a search held. Returns the query, unless that is gone or has ended. */
static struct query *
end_wait(struct query *query, void *wait)
{
	free(wait);
	if (query == NULL)
		return NULL;
	query->searching = NULL;
	return query->stage != STAGE_ENDED ? query : NULL;
}

static void
go_on(struct query *query)
{
	struct mg_error error;

	if ((query->spec.caller != NULL && !has_room(&query->spec, &error)) ||
	    !set_going(query, &error))
		query_end_failed(query, &error);
}

static void
on_fetched(struct absent_waiter *waiter, const struct mg_error *failure)
{
	struct fetch_wait *wait = CONTAINER_OF(waiter, struct fetch_wait, waiter);
	struct query *query = end_wait(wait->query, wait);
	struct mg_error error;

	if (query == NULL)
		return;
	if (failure == NULL) {
		go_on(query);
		return;
	}
	mg_fail(&error, failure->code, "%s",
	    archive_cause(query->spec.caller, failure->message,
		"the tenant could not be fetched from the archive"));
	query_end_failed(query, &error);
}

/* Its deadline and a cancel apply meanwhile. */
static bool
await_fetch(struct query *query, struct mg_error *error)
{
	struct fetch_wait *wait = malloc(sizeof *wait);

	if (wait != NULL)
		*wait = (struct fetch_wait){ query, .waiter.done = on_fetched };
	if (wait == NULL ||
	    !absent_wait(query->spec.tenant, &wait->waiter, query->spec.caller != NULL)) {
		free(wait);
		return mg_fail(error, MG_OUT_OF_MEMORY, "the server is out of memory");
	}
	query->searching = &wait->query;
	return true;
}

static bool
set_going(struct query *query, struct mg_error *error)
{
	const struct query_spec *spec = &query->spec;

	if (!tenant_may(spec->tenant, job_kinds[spec->job.op].needs, error))
		return false;
	if (spec->refusal != NULL)
		query_end_failed(query, spec->refusal);
	else if (spec->workerless)
		query_end_succeeded(query, &(struct query_result){ .fd = -1 });
	else if (spec->received_ns != 0 && query->limit_ns <= mg_now_ns())
		query_end_cancelled(query, MG_REASON_DEADLINE); /* while its body waited */
	else if (!hold_payload(query, error) || !show(query, error))
		return false;
	else if (spec->tenant->absent)
		return await_fetch(query, error);
	else if (spec->session != NULL)
		session_enqueue(query);
	else
		scheduler_admit(query);
	return true;
}

/* A pre-cancel bars its id whoever brings it, but only its own request is "cancelled". */
static void
meet_pre_cancel(struct query *query, const struct receipt_record *pre_cancel)
{
	struct mg_error error;

	query->pre_cancelled = true;
	/* A Hrana client does not know its stream's session. */
	if (mg_id_equal(&pre_cancel->owner, &query->record->owner) &&
	    (query->spec.job.op == MG_OP_HRANA ||
		mg_id_equal(&pre_cancel->session, &query->record->session))) {
		query_end_cancelled(query, MG_REASON_REQUEST);
	} else {
		refuse_id(query->engine, &error);
		query_end_failed(query, &error);
	}
}

static void
on_searched(void *arg, const struct receipt_search *search, const struct mg_error *failure)
{
	struct query *query = end_wait(*(struct query **)arg, arg);

	if (query == NULL)
		return;
	if (failure != NULL)
		query_end_failed(query, failure);
	else if (receipt_is_pre_cancel(&search->record))
		meet_pre_cancel(query, &search->record);
	else
		go_on(query);
}

/* Its deadline and a cancel apply meanwhile. */
static bool
search_for_pre_cancel(struct query *query, struct mg_error *error)
{
	struct id_scope scope = scope_of(&query->spec);

	if (!show(query, error))
		return false;
	if ((query->searching = (struct query **)malloc(sizeof(struct query *))) == NULL)
		return mg_fail(error, MG_OUT_OF_MEMORY, "the server is out of memory");
	*query->searching = query;
	receipts_find(query->engine->receipts, &scope, on_searched, (void *)query->searching);
	return true;
}

struct query *
query_submit(struct query_spec *spec)
{
	static const struct mg_error no_memory = { MG_OUT_OF_MEMORY,
		"the server is out of memory" };
	struct engine *engine = spec->tenant->engine;
	bool suspect = spec->id_given &&
	    receipts_may_have_pre_cancel(engine->receipts, &spec->tenant->id, &spec->id);
	struct mg_error error;
	struct query *query;

	if (spec->caller != NULL && !may_register(spec, &error)) {
		query_refuse(spec, &error);
		return NULL;
	}
	if ((query = query_new(spec)) == NULL) {
		query_refuse(spec, &no_memory);
		return NULL;
	}
	if (spec->caller != NULL) {
		registry_add(engine->registry, query->record);
		query->registered = true;
		engine->counters->sql_queries++;
	}
	if (!(suspect ? search_for_pre_cancel : set_going)(query, &error))
		query_end_failed(query, &error);
	return query->stage == STAGE_ENDED ? NULL : query;
}

void
query_doubt_ids(struct tenant *tenant)
{
	registry_doubt(tenant->engine->registry, &tenant->id);
}
