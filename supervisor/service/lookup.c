#include "supervisor/service/lookup.h"

#include <bsd/string.h>
#include <stdlib.h>

#include "supervisor/engine/query/answer.h"
#include "supervisor/engine/query/query.h"
#include "supervisor/server.h"
#include "supervisor/store/catalog/move.h"
#include "supervisor/store/receipts/receipts.h"

struct lookup {
	struct request *request;
	struct id_scope scope;
	struct mg_id session;
	bool cancel, in_session, bad_session;
	lookup_fn *done;
	void *arg;
};

bool
lookup_visible(struct request *request, const struct query_record *record)
{
	return principal_oversees(&request->caller, &record->owner, &record->tenant) &&
	    (mg_id_is_zero(&record->tenant) || request_covers(request, &record->tenant));
}

/* The history does not know a query's session, so there the header is not compared. */
static bool
reaches(const struct lookup *lookup, const struct query_record *record)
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

	if (tenant == NULL || tenant_may(tenant, TENANT_MAY_PRE_CANCEL, &error))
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
		refuse(lookup, &lookup->scope.id, &unknown);
}

/* A cancel that wins ends the query at once, but its answer describes the moment before. */
static struct mg_envelope
cancel(struct query_record *record)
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
answer(const struct lookup *lookup, struct query_record *record)
{
	const struct tenant *tenant =
	    tenant_find_id(&lookup->request->server->engine, &record->tenant);
	struct mg_envelope envelope = { .body = MG_BODY_STATUS };

	if (!reaches(lookup, record)) {
		not_found(lookup);
	} else if (tenant != NULL && !tenant_may(tenant, TENANT_MAY_DENY, NULL) &&
	    record->query == NULL && !mg_status_committed(&record->status)) {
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
answer_too_old(const struct lookup *lookup)
{
	struct query_record record = { .status.id = lookup->scope.id,
		.owner = lookup->request->caller.owner,
		.tenant = lookup->scope.tenant };

	mg_status_end(&record.status, MG_QUERY_OUTCOME_UNKNOWN);
	answer(lookup, &record);
}

static void
give_up(const struct lookup *lookup, const char *why)
{
	reply_text(lookup->request, 503, "%s", why);
	lookup->done(NULL, NULL, NULL, lookup->arg);
}

/* One that would leave without a pre-cancel for all tenants that is made now. */
static const struct tenant *
leaving_tenant(struct server *server)
{
	struct tenant *tenant = NULL;

	while ((tenant = tenant_next(&server->engine, tenant)) != NULL)
		if (tenant_move_state(tenant) == MOVE_LEAVING)
			break;
	return tenant;
}

/* Returns whether it was added, or else answers. */
static bool
add_pre_cancel(const struct lookup *lookup)
{
	struct request *request = lookup->request;
	struct receipt_record record = { .owner = request->caller.owner,
		.session = lookup->session,
		.status = { lookup->scope.id, MG_PRE_CANCELLED, MG_QUERY_CANCELLED,
		    MG_REASON_REQUEST, { 0 } } };
	struct mg_error error;

	if (lookup->bad_session || (!lookup->scope.anywhere && request->tenant == NULL) ||
	    (request->tenant != NULL &&
		!tenant_may(request->tenant, TENANT_MAY_PRE_CANCEL, NULL))) {
		not_found(lookup);
		return false;
	}
	if (!lookup->scope.anywhere) {
		record.tenant = request->tenant->id;
		strlcpy(record.tenant_name, request->tenant->name, sizeof record.tenant_name);
	} else if (refer_to_peer(lookup, leaving_tenant(request->server))) {
		return false;
	}
	if (receipts_add_bare(request->server->engine.receipts, &record, &error))
		return true;
	if (error.code == MG_QUERY_REGISTRY_FULL)
		refuse(lookup, &lookup->scope.id, &error);
	else
		give_up(lookup, error.message);
	return false;
}

static void
on_answer(void *arg, const struct id_answer *found)
{
	struct lookup *lookup = arg;

	switch (found->kind) {
	case FOUND_RECORD:
		answer(lookup, found->record);
		break;
	case FOUND_TOO_OLD:
		answer_too_old(lookup);
		break;
	case FOUND_SEVERAL:
		reply_short(lookup->request, MG_QUERY_ID_CONFLICT,
		    "several tenants have a query with this id; name the tenant");
		lookup->done(NULL, NULL, NULL, lookup->arg);
		break;
	case FOUND_ERROR:
		give_up(lookup, found->error->message);
		break;
	case FOUND_NOTHING:
		if (!lookup->cancel) {
			not_found(lookup);
		} else if (add_pre_cancel(lookup)) {
			/* This finds it once it is synced. */
			answer_find(&lookup->request->server->engine, &lookup->scope, false,
			    on_answer, lookup);
			return;
		}
	}
	free(lookup);
}

static void
look_up(struct lookup lookup, const char *id)
{
	static const struct mg_error malformed = { MG_QUERY_NOT_FOUND,
		"a query id is exactly 32 hex digits" };
	struct request *request = lookup.request;
	const struct principal *caller = &request->caller;
	const char *session = request_header(request, MG_HEADER_SESSION);
	struct lookup *pending;

	lookup.in_session = session != NULL;
	lookup.bad_session =
	    session != NULL && !mg_id_parse(session, strlen(session), &lookup.session);
	lookup.scope.tenant = request->tenant != NULL ? request->tenant->id : caller->tenant;
	lookup.scope.anywhere = !request->tenant_in_path && mg_id_is_zero(&caller->tenant);
	if (lookup.scope.anywhere && request_argument(request, "unique") != NULL)
		lookup.scope.tenant = caller->tenant; /* so the default tenant does not go first */
	if (caller->role != ROLE_ADMIN)
		lookup.scope.owner = caller->owner;
	if (!mg_id_parse(id, strlen(id), &lookup.scope.id)) {
		refuse(&lookup, NULL, &malformed);
	} else if ((pending = malloc(sizeof *pending)) != NULL) {
		*pending = lookup;
		answer_find(
		    &request->server->engine, &pending->scope, lookup.cancel, on_answer, pending);
	} else {
		reply_json(request, 0, NULL);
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
	request->server->counters.sql_cancel_requests++;
	look_up(
	    (struct lookup){ .request = request, .cancel = true, .done = done, .arg = arg }, id);
}
