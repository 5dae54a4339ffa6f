#include "supervisor/service/lookup.h"

#include <bsd/string.h>
#include <stdlib.h>

#include "supervisor/engine/history/cause.h"
#include "supervisor/engine/query/answer.h"
#include "supervisor/store/receipts/receipts.h"

struct lookup {
	struct question asked;
	struct id_scope scope;
	struct mg_id session;
	bool bad_session;
	lookup_fn *done;
	void *arg;
};

static bool
listed(const struct scope *asker, const struct query_record *record)
{
	return principal_watches(asker->caller, &record->owner, &record->tenant) &&
	    (mg_id_is_zero(&record->tenant) || scope_covers(asker, &record->tenant));
}

const struct query *
lookup_next_live(const struct scope *asker, const struct query *after)
{
	struct query *query = after != NULL ? TAILQ_NEXT(after, of_engine)
					    : TAILQ_FIRST(queries_all(asker->engine->queries));

	while (query != NULL &&
	    (query->record == NULL || !query->registered || !listed(asker, query->record)))
		query = TAILQ_NEXT(query, of_engine);
	if (query != NULL)
		query_refresh(query);
	return query;
}

/* The history does not know a query's session, so there it is not compared. */
static bool
reaches(const struct lookup *lookup, const struct query_record *record)
{
	bool recovered = record->deadline_ns == 0 && record->status.state != MG_PRE_CANCELLED;

	return listed(&lookup->asked.scope, record) &&
	    principal_oversees(lookup->asked.scope.caller, &record->owner, &record->tenant) &&
	    (lookup->asked.session == NULL || recovered ||
		(!lookup->bad_session && mg_id_equal(&lookup->session, &record->session)));
}

static void
refuse(const struct lookup *lookup, const struct mg_id *id, const struct mg_error *error)
{
	struct mg_envelope envelope = mg_envelope_refusal(id, error);

	lookup->done(lookup->arg, &envelope, NULL, NULL);
}

static void
give_up(const struct lookup *lookup, enum mg_code code, const char *why)
{
	struct mg_error error;

	mg_fail(&error, code, "%s", why);
	lookup->done(lookup->arg, NULL, NULL, &error);
}

/* Once a move has begun, this node cannot promise that an id will not commit on the other. */
static bool
refer_to_peer(const struct lookup *lookup, const struct tenant *tenant)
{
	struct mg_error error;

	if (tenant == NULL || tenant_may(tenant, TENANT_MAY_PRE_CANCEL, &error))
		return false;
	give_up(lookup, error.code, error.message);
	return true;
}

static void
not_found(const struct lookup *lookup)
{
	static const struct mg_error unknown = { MG_QUERY_NOT_FOUND, "no such query" };

	if (!refer_to_peer(lookup, lookup->asked.scope.tenant))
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
	const struct tenant *tenant = tenant_find_id(lookup->asked.scope.engine, &record->tenant);
	struct mg_envelope envelope = { .body = MG_BODY_STATUS };

	if (!reaches(lookup, record)) {
		not_found(lookup);
	} else if (tenant != NULL && !tenant_may(tenant, TENANT_MAY_DENY, NULL) &&
	    record->query == NULL && !mg_status_committed(&record->status)) {
		refer_to_peer(lookup, tenant);
	} else if (lookup->asked.cancel) {
		envelope = cancel(record);
		lookup->done(lookup->arg, &envelope, NULL, NULL);
	} else {
		if (record->query != NULL)
			query_refresh(record->query);
		envelope.status = record->status;
		lookup->done(lookup->arg, &envelope, record, NULL);
	}
}

static void
answer_too_old(const struct lookup *lookup)
{
	struct query_record record = { .status.id = lookup->scope.id,
		.owner = lookup->asked.scope.caller->owner,
		.tenant = lookup->scope.tenant };

	mg_status_end(&record.status, MG_QUERY_OUTCOME_UNKNOWN);
	answer(lookup, &record);
}

/* A tenant that is leaving would not take along a pre-cancel for all tenants that is made now. */
static const struct tenant *
leaving_tenant(struct engine *engine)
{
	struct tenant *tenant = NULL;

	while ((tenant = tenant_next(engine, tenant)) != NULL)
		if (tenant_move_state(tenant) == MOVE_LEAVING)
			break;
	return tenant;
}

/* Returns whether it was added, or else answers. */
static bool
add_pre_cancel(const struct lookup *lookup)
{
	const struct scope *asker = &lookup->asked.scope;
	struct receipt_record record = { .owner = asker->caller->owner,
		.session = lookup->session,
		.status = { lookup->scope.id, MG_PRE_CANCELLED, MG_QUERY_CANCELLED,
		    MG_REASON_REQUEST, { 0 } } };
	struct mg_error error;

	if (lookup->bad_session || (!lookup->scope.anywhere && asker->tenant == NULL) ||
	    (asker->tenant != NULL && !tenant_may(asker->tenant, TENANT_MAY_PRE_CANCEL, NULL))) {
		not_found(lookup);
		return false;
	}
	if (!lookup->scope.anywhere) {
		record.tenant = asker->tenant->id;
		strlcpy(record.tenant_name, asker->tenant->name, sizeof record.tenant_name);
	} else if (refer_to_peer(lookup, leaving_tenant(asker->engine))) {
		return false;
	}
	if (receipts_add_bare(asker->engine->receipts, &record, &error))
		return true;
	if (error.code == MG_TOO_MANY) {
		error.code = MG_QUERY_REGISTRY_FULL; /* an envelope holds only codes of the wire */
		refuse(lookup, &lookup->scope.id, &error);
	} else {
		give_up(lookup, MG_UNAVAILABLE, error.message);
	}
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
		give_up(lookup, MG_QUERY_ID_CONFLICT,
		    "several tenants have a query with this id; name the tenant");
		break;
	case FOUND_UNSTORED:
		give_up(lookup, MG_UNAVAILABLE,
		    archive_cause(
			lookup->asked.scope.caller, found->error->message, ARCHIVE_UNWRITABLE));
		break;
	case FOUND_ERROR:
		give_up(lookup, MG_UNAVAILABLE, found->error->message);
		break;
	case FOUND_NOTHING:
		if (!lookup->asked.cancel) {
			not_found(lookup);
		} else if (add_pre_cancel(lookup)) {
			/* This finds it once it is synced. */
			answer_find(
			    lookup->asked.scope.engine, &lookup->scope, false, on_answer, lookup);
			return;
		}
	}
	free(lookup);
}

void
lookup_ask(struct question question, lookup_fn *done, void *arg)
{
	static const struct mg_error malformed = { MG_QUERY_NOT_FOUND,
		"a query id is exactly 32 hex digits" };
	const struct scope *asker = &question.scope;
	const struct principal *caller = asker->caller;
	const char *session = question.session;
	struct lookup *pending;
	struct lookup lookup = { question, .done = done, .arg = arg };

	asker->engine->counters->sql_cancel_requests += question.cancel;
	lookup.bad_session =
	    session != NULL && !mg_id_parse(session, strlen(session), &lookup.session);
	lookup.scope.tenant = asker->tenant != NULL ? asker->tenant->id : caller->tenant;
	lookup.scope.anywhere = !asker->tenant_named && mg_id_is_zero(&caller->tenant);
	if (lookup.scope.anywhere && question.unique)
		lookup.scope.tenant = caller->tenant;
	if (caller->role != ROLE_ADMIN)
		lookup.scope.owner = caller->owner;
	if (!mg_id_parse(question.id, strlen(question.id), &lookup.scope.id)) {
		refuse(&lookup, NULL, &malformed);
	} else if ((pending = malloc(sizeof *pending)) != NULL) {
		*pending = lookup;
		answer_find(asker->engine, &pending->scope, question.cancel, on_answer, pending);
	} else {
		give_up(&lookup, MG_OUT_OF_MEMORY, "the server is out of memory");
	}
}
