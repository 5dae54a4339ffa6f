#include "supervisor/api/lookup.h"

#include <stdlib.h>

#include "supervisor/query/query.h"
#include "supervisor/receipts/receipts.h"
#include "supervisor/tenants/move/move.h"

struct lookup {
	struct request *request;
	struct mg_id id, session;
	bool cancel, in_session, bad_session;
	uint64_t retired; /* the registry's count when the history was asked */
	lookup_fn *done;
	void *arg;
};

bool
lookup_visible(struct request *request, const struct record *record)
{
	return principal_oversees(&request->caller, &record->owner, &record->tenant) &&
	    request_covers(request, &record->tenant);
}

/* The history does not know a query's session, so there the header is not compared. */
static bool
reaches(const struct lookup *lookup, const struct record *record)
{
	bool recovered = record->deadline_ns == 0 && record->status.state != MG_PRE_CANCELLED;

	return lookup_visible(lookup->request, record) &&
	    (!lookup->in_session || recovered ||
		(!lookup->bad_session && mg_id_equal(&lookup->session, &record->session)));
}

static void
refuse(const struct lookup *lookup, const struct mg_id *id, const struct mg_error *error)
{
	struct mg_envelope envelope = mg_envelope_refusal(id, error);

	lookup->done(lookup->request, &envelope, NULL, lookup->arg);
}

/* Once a move has begun, this node cannot promise that an id will not commit on the other. So the
 * reply has no commit fields, and clients report an unknown outcome. */
static bool
refer_to_peer(const struct lookup *lookup, const struct tenant *tenant)
{
	struct mg_error error;

	if (tenant == NULL || move_check(tenant, &error))
		return false;
	reply_short(lookup->request, error.code, error.message);
	lookup->done(NULL, NULL, NULL, lookup->arg);
	return true;
}

static void
not_found(const struct lookup *lookup)
{
	static const struct mg_error unknown = { MG_QUERY_NOT_FOUND, "no such query" };

	if (!refer_to_peer(lookup, lookup->request->tenant))
		refuse(lookup, &lookup->id, &unknown);
}

/* A cancel that wins ends the query at once, but its answer describes the moment before. */
static struct mg_envelope
cancel(struct record *record)
{
	struct mg_envelope answer = { .body = MG_BODY_CANCEL, .cancel = MG_CANCEL_FINISHED };
	struct query *query = record->query;

	if (record->status.state == MG_PRE_CANCELLED)
		answer.cancel = MG_CANCEL_PRE;
	if (query == NULL || mg_status_terminal(&record->status)) {
		answer.status = record->status;
		return answer;
	}
	answer.cancel = query_cancel(query, MG_REASON_REQUEST);
	answer.status = query->record != NULL ? query->record->status : query->ending;
	answer.status.code = MG_OK;
	answer.status.state = answer.cancel == MG_CANCEL_LATE ? MG_COMMIT_CRITICAL : MG_CANCELLING;
	if (answer.cancel == MG_CANCEL_LATE)
		answer.status.reason = MG_REASON_NONE;
	else if (answer.status.reason == MG_REASON_NONE)
		answer.status.reason = MG_REASON_REQUEST;
	return answer;
}

static void
answer(const struct lookup *lookup, struct record *record)
{
	const struct tenant *tenant = tenant_find_id(lookup->request->server, &record->tenant);
	struct mg_envelope envelope = { .body = MG_BODY_STATUS };

	if (!reaches(lookup, record)) {
		not_found(lookup);
	} else if (tenant != NULL && move_elsewhere(tenant) && record->query == NULL &&
	    !mg_status_committed(&record->status)) {
		refer_to_peer(lookup, tenant);
	} else if (lookup->cancel) {
		envelope = cancel(record);
		lookup->done(lookup->request, &envelope, NULL, lookup->arg);
	} else {
		if (record->query != NULL)
			query_refresh(record->query);
		envelope.status = record->status;
		lookup->done(lookup->request, &envelope, record, lookup->arg);
	}
}

static void
pre_cancel(const struct lookup *lookup)
{
	static const struct mg_error full = { MG_QUERY_REGISTRY_FULL,
		"too many cancels of unknown ids; try again later" };
	struct request *request = lookup->request;
	struct mg_id tenant =
	    request->tenant != NULL ? request->tenant->id : request->caller.tenant;
	struct record *record;

	if (lookup->bad_session || (request->tenant != NULL && request->tenant->move != NULL)) {
		not_found(lookup);
		return;
	}
	record = registry_pre_cancel(
	    request->server->registry, &lookup->id, &request->caller, &tenant, &lookup->session);
	if (record != NULL)
		answer(lookup, record);
	else
		refuse(lookup, &lookup->id, &full);
}

static void ask_history(struct lookup *);

/* The registry is asked again here, since the query may have arrived meanwhile. */
static void
on_history(void *arg, const struct receipt_record *found, const struct mg_error *error)
{
	struct lookup *lookup = arg;
	struct registry *registry = lookup->request->server->registry;
	struct record *record = registry_find(registry, &lookup->id), past = { 0 };

	if (found != NULL)
		past = (struct record){ .status = found->status,
			.owner = found->owner,
			.tenant = found->tenant,
			.fingerprint = found->fingerprint };
	if (error != NULL) {
		reply_text(lookup->request, 503, "%s", error->message);
		lookup->done(NULL, NULL, NULL, lookup->arg);
	} else if (found != NULL &&
	    (record == NULL ||
		(mg_status_committed(&past.status) && !mg_status_committed(&record->status) &&
		    reaches(lookup, &past)))) {
		answer(lookup, &past);
	} else if (record != NULL) {
		record->id_unchecked &= mg_status_committed(&past.status);
		answer(lookup, record);
	} else if (registry_counts(registry).retired - lookup->retired >= REGISTRY_RETAINED) {
		ask_history(lookup); /* it may even have come and gone */
		return;
	} else if (lookup->cancel) {
		pre_cancel(lookup);
	} else {
		not_found(lookup);
	}
	free(lookup);
}

static void
ask_history(struct lookup *lookup)
{
	struct server *server = lookup->request->server;

	lookup->retired = registry_counts(server->registry).retired;
	receipts_find(server, &lookup->id, on_history, lookup);
}

static void
look_up(struct lookup lookup, const char *id)
{
	static const struct mg_error malformed = { MG_QUERY_NOT_FOUND,
		"a query id is exactly 32 hex digits" };
	const char *session = request_header(lookup.request, MG_HEADER_SESSION);
	struct lookup *pending;
	struct record *record;

	lookup.in_session = session != NULL;
	lookup.bad_session =
	    session != NULL && !mg_id_parse(session, strlen(session), &lookup.session);
	if (!mg_id_parse(id, strlen(id), &lookup.id)) {
		refuse(&lookup, NULL, &malformed);
		return;
	}
	record = registry_find(lookup.request->server->registry, &lookup.id);
	if (record != NULL && (!record->id_unchecked || (lookup.cancel && record->query != NULL))) {
		answer(&lookup, record);
	} else if ((pending = malloc(sizeof *pending)) != NULL) {
		*pending = lookup;
		ask_history(pending);
	} else {
		reply_json(lookup.request, 0, NULL);
		lookup.done(NULL, NULL, NULL, lookup.arg);
	}
}

void
lookup_status(struct request *request, const char *id, lookup_fn *done, void *arg)
{
	look_up((struct lookup){ .request = request, .done = done, .arg = arg }, id);
}

void
lookup_cancel(struct request *request, const char *id, lookup_fn *done, void *arg)
{
	request->server->metrics.sql_cancel_requests++;
	look_up(
	    (struct lookup){ .request = request, .cancel = true, .done = done, .arg = arg }, id);
}
