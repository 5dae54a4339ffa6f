#include "supervisor/engine/query/answer.h"

#include <bsd/string.h>
#include <stdlib.h>

#include "protocol/system/datadir.h"
#include "supervisor/engine/commit/settle.h"
#include "supervisor/store/receipts/receipts.h"
#include "supervisor/store/remote/remote.h"

#define COVER_POLL_MS 2
#define COVER_PATIENCE_NS (5 * MG_NS_PER_S)

struct question {
	struct engine *engine;
	struct id_scope given, scope; /* the second may be narrowed to the tenant that has the id */
	id_answer_fn *done;
	void *arg;
	bool to_cancel;
	uint64_t retired; /* the registry's count when the receipts were asked */
	struct event poll; /* while a cover is unread */
	int64_t waiting_since_ns;
};

/* An answer that waits for the remote archive. */
struct denial {
	struct log_waiter stored;
	enum finding_kind kind;
	struct query_record record;
	id_answer_fn *done;
	void *arg;
};

static const struct mg_error no_memory = { MG_QUERY_FAILED, "the server is out of memory" };

static const struct mg_error unread_error = { MG_UNAVAILABLE,
	"the last writes before mgd stopped are not all settled yet; ask again later" };

static void ask_receipts(struct question *);

static void
on_stored(struct log_waiter *waiter, const struct mg_error *error)
{
	struct denial *denial = CONTAINER_OF(waiter, struct denial, stored);

	denial->done(denial->arg,
	    &(struct id_answer){
		error != NULL ? FOUND_UNSTORED : denial->kind, &denial->record, error });
	free(denial);
}

/* "Not committed" must hold on a node that takes this one's place, and must not come from one whose
 * place has been taken. A log object that is stored from now on settles both. */
static void
give(const struct question *question, const struct id_answer *answer)
{
	struct remote_log *log = remote_log_of(question->engine->remote);
	const struct query_record *record = answer->record;
	bool denies = answer->kind == FOUND_RECORD
	    ? record->query == NULL && record->status.code != MG_OK &&
		!mg_status_committed(&record->status)
	    : answer->kind == FOUND_NOTHING && !question->to_cancel;
	struct denial *denial;

	if (log == NULL || !denies) {
		question->done(question->arg, answer);
	} else if ((denial = malloc(sizeof *denial)) != NULL) {
		*denial = (struct denial){ { .done = on_stored }, answer->kind,
			.done = question->done, .arg = question->arg };
		if (record != NULL)
			denial->record = *record;
		remote_log_await(log, &denial->stored);
	} else {
		question->done(
		    question->arg, &(struct id_answer){ .kind = FOUND_ERROR, .error = &no_memory });
	}
}

static struct query_record
record_of(const struct receipt_record *stored)
{
	struct query_record record = { .status = stored->status,
		.owner = stored->owner,
		.tenant = stored->tenant,
		.fingerprint = stored->fingerprint };

	if (receipt_is_pre_cancel(stored))
		record.session = stored->session;
	return record;
}

/* Whether the stored outcome is the answer although the registry has a later query of that id. */
static bool
overrules(const struct receipt_search *search, const struct query_record *later)
{
	const struct receipt_record *stored = &search->record;
	const struct mg_id *asker = &search->scope.owner;

	if (!later->id_unchecked || mg_status_committed(&later->status) ||
	    !(mg_id_is_zero(asker) || mg_id_equal(asker, &stored->owner)))
		return false;
	return mg_status_committed(&stored->status) ||
	    (receipt_is_pre_cancel(stored) && later->query != NULL);
}

/* A request that ended without an intent was never checked against its id's age. */
static bool
may_hide_commit(const struct receipt_search *search, const struct query_record *record)
{
	const struct receipt_record *stored = &search->record;

	return search->too_old &&
	    (search->match == MATCH_NONE || (stored->bare && !receipt_is_pre_cancel(stored))) &&
	    (record == NULL || (record->query == NULL && record->id_unchecked));
}

/* A search of all tenants shows only which one has the id. It hides other owners' outcomes, and its
 * "too old" may be any tenant's. Returns false if the scope is one tenant's already. */
static bool
narrow(struct question *question, const struct mg_id *tenant)
{
	if (!question->scope.anywhere || mg_id_is_zero(tenant))
		return false;
	question->scope.anywhere = false;
	question->scope.tenant = *tenant;
	return true;
}

/* A failure that the receipts refused when it happened must be stored before it is reported. */
static bool
store_failure(struct engine *engine, struct query_record *record, struct mg_error *error)
{
	const struct tenant *tenant = tenant_find_id(engine, &record->tenant);
	struct receipt_record failure = { .tenant = record->tenant,
		.owner = record->owner,
		.fingerprint = record->fingerprint,
		.status = record->status };
	struct mg_error cause;

	if (tenant != NULL)
		strlcpy(failure.tenant_name, tenant->name, sizeof failure.tenant_name);
	if ((tenant != NULL && !tenant_may(tenant, TENANT_MAY_PRE_CANCEL, &cause)) ||
	    !receipts_add_bare(engine->receipts, &failure, &cause))
		return mg_fail(error, cause.code,
		    "could not record the query's failure in " MG_DIR_RECEIPTS "/: %s",
		    cause.message);
	record->unstored = false;
	return true;
}

/* Returns false if the receipts must be asked again. The answer may point to *past or *error. */
static bool
decide(struct question *question, const struct receipt_search *search, struct id_answer *answer,
    struct query_record *past, struct mg_error *error)
{
	const struct id_scope *scope = &question->scope;
	bool several;
	struct query_record *record = registry_find(question->engine->registry, scope, &several);
	enum id_match match =
	    record != NULL ? scope_match(scope, &record->tenant, &record->owner) : MATCH_NONE;

	*past = record_of(&search->record);
	if (match < search->match) {
		record = NULL;
		several = search->ambiguous;
	} else if (record != NULL && match == search->match) {
		several |= search->ambiguous || !mg_id_equal(&record->tenant, &past->tenant);
	}
	if (!several && (record != NULL || search->too_old) &&
	    narrow(question, record != NULL ? &record->tenant : &past->tenant))
		return false;
	if (several) {
		answer->kind = FOUND_SEVERAL;
	} else if (may_hide_commit(search, record)) {
		answer->kind = FOUND_TOO_OLD;
	} else if (record == NULL && search->match == MATCH_NONE) {
		answer->kind = FOUND_NOTHING;
	} else if (record == NULL || overrules(search, record)) {
		*answer = (struct id_answer){ .record = past };
	} else if (record->unstored && search->match == MATCH_NONE) {
		*answer = (struct id_answer){ .kind = FOUND_ERROR, .error = error };
		return !store_failure(question->engine, record, error);
	} else {
		/* While it is live, its intent must still meet whatever was found. */
		if (!search->too_old && !mg_status_committed(&past->status) &&
		    (record->query == NULL || search->match == MATCH_NONE))
			record->id_unchecked = false;
		*answer = (struct id_answer){ .record = record };
	}
	return true;
}

EVENT_CALLBACK(on_poll, arg)
{
	ask_receipts(arg);
}

static bool
may_wait_for(const struct tenant *unread, int64_t *since_ns)
{
	if (*since_ns == 0)
		*since_ns = mg_now_ns();
	return !settle_stuck(unread) && mg_now_ns() - *since_ns <= COVER_PATIENCE_NS;
}

/* Until this tenant's markers are read, any id that is not known to have committed may have.
 * Returns false if the answer must wait for that. */
static bool
decide_early(struct question *question, const struct tenant *unread, struct id_answer *answer)
{
	struct query_record *record =
	    registry_find(question->engine->registry, &question->scope, NULL);

	if (record != NULL && (record->query != NULL || mg_status_committed(&record->status))) {
		*answer = (struct id_answer){ .record = record };
		return true;
	}
	*answer = (struct id_answer){ .kind = FOUND_ERROR, .error = &unread_error };
	return !may_wait_for(unread, &question->waiting_since_ns);
}

/* The registry is asked again here, since the query may have arrived meanwhile. */
static void
on_receipts(void *arg, const struct receipt_search *search, const struct mg_error *error)
{
	struct question *question = arg;
	uint64_t retired = registry_counts(question->engine->registry).retired;
	struct id_answer answer = { .kind = FOUND_ERROR, .error = error };
	bool narrowed = question->scope.anywhere != question->given.anywhere;
	const struct tenant *unread = NULL;
	struct query_record past;
	struct mg_error refusal;

	if (error == NULL && !mg_status_committed(&search->record.status))
		unread = settle_find_unread(question->engine, &question->scope);
	if (unread != NULL && !decide_early(question, unread, &answer)) {
		evtimer_assign(&question->poll, question->engine->base, on_poll, question);
		timer_after_ms(&question->poll, COVER_POLL_MS);
		return;
	}
	if (unread == NULL && error == NULL &&
	    !decide(question, search, &answer, &past, &refusal)) {
		ask_receipts(question);
		return;
	}
	/* It has just gone from its tenant, or it may even have come and gone. */
	if (answer.kind == FOUND_NOTHING &&
	    (narrowed || retired - question->retired >= REGISTRY_RETAINED)) {
		question->scope = question->given;
		ask_receipts(question);
		return;
	}
	give(question, &answer);
	free(question);
}

static void
ask_receipts(struct question *question)
{
	question->retired = registry_counts(question->engine->registry).retired;
	receipts_find(question->engine->receipts, &question->scope, on_receipts, question);
}

void
answer_find(struct engine *engine, const struct id_scope *scope, bool to_cancel, id_answer_fn *done,
    void *arg)
{
	struct question asked = { engine, *scope, *scope, done, arg, .to_cancel = to_cancel };
	struct query_record *record = registry_find(engine->registry, scope, NULL);
	bool in_tenant = record != NULL && mg_id_equal(&record->tenant, &scope->tenant);
	struct question *question;

	if (in_tenant && (!record->id_unchecked || (to_cancel && record->query != NULL))) {
		give(&asked, &(struct id_answer){ .record = record });
	} else if ((question = malloc(sizeof *question)) != NULL) {
		*question = asked;
		if (in_tenant)
			narrow(question, &scope->tenant);
		ask_receipts(question);
	} else {
		done(arg, &(struct id_answer){ .kind = FOUND_ERROR, .error = &no_memory });
	}
}

struct list_question {
	struct engine *engine;
	struct receipt_filter filter;
	receipts_listed_fn *done;
	void *arg;
	bool incomplete; /* it began while a cover was unread */
	struct event poll;
	int64_t waiting_since_ns;
};

static bool
may_miss_commit(const struct list_question *question, const struct receipt_page *page)
{
	bool found = page->unsettled_count > 0;

	for (size_t i = 0; i < page->count; i++)
		found |= mg_status_committed(&page->rows[i].record.status);
	return question->incomplete && !found &&
	    (question->filter.by_query_id || question->filter.by_key);
}

static void
on_listed(void *arg, const struct receipt_page *page, const struct mg_error *error)
{
	struct list_question *question = arg;

	if (page != NULL && may_miss_commit(question, page))
		question->done(question->arg, NULL, &unread_error);
	else
		question->done(question->arg, page, error);
	free(question);
}

static void
ask_for_list(struct list_question *question)
{
	static const struct mg_error busy = { MG_UNAVAILABLE,
		"too many listings of receipts are under way; try again" };
	const struct mg_id *tenant = &question->filter.tenant;
	const struct tenant *unread = settle_find_unread(question->engine,
	    &(struct id_scope){ .tenant = *tenant, .anywhere = mg_id_is_zero(tenant) });

	question->incomplete = unread != NULL;
	if (unread != NULL && may_wait_for(unread, &question->waiting_since_ns))
		timer_after_ms(&question->poll, COVER_POLL_MS);
	else if (!receipts_list(question->engine->receipts, &question->filter, on_listed, question))
		on_listed(question, NULL, &busy);
}

EVENT_CALLBACK(on_listing_poll, arg)
{
	ask_for_list(arg);
}

void
answer_list(
    struct engine *engine, const struct receipt_filter *filter, receipts_listed_fn *done, void *arg)
{
	struct list_question *question = malloc(sizeof *question);

	if (question == NULL) {
		done(arg, NULL, &no_memory);
		return;
	}
	*question =
	    (struct list_question){ .engine = engine, .filter = *filter, .done = done, .arg = arg };
	evtimer_assign(&question->poll, engine->base, on_listing_poll, question);
	ask_for_list(question);
}
