#include "supervisor/engine/query/answer.h"

#include <stdlib.h>

#include "supervisor/store/receipts/receipts.h"

struct question {
	struct engine *engine;
	struct id_scope scope;
	id_answer_fn *done;
	void *arg;
	uint64_t retired; /* the registry's count when the receipts were asked */
};

static void ask_receipts(struct question *);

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

static struct id_answer
decide(struct question *question, const struct receipt_search *search, struct query_record *past)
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
	if (several)
		return (struct id_answer){ .kind = FOUND_SEVERAL };
	if (may_hide_commit(search, record))
		return (struct id_answer){ .kind = FOUND_TOO_OLD };
	if (record == NULL && search->match == MATCH_NONE)
		return (struct id_answer){ .kind = FOUND_NOTHING };
	if (record == NULL || overrules(search, record))
		return (struct id_answer){ .record = past };
	/* While it is live, its intent must still meet whatever was found. */
	if (!search->too_old && !mg_status_committed(&past->status) &&
	    (record->query == NULL || search->match == MATCH_NONE))
		record->id_unchecked = false;
	return (struct id_answer){ .record = record };
}

/* The registry is asked again here, since the query may have arrived meanwhile. */
static void
on_receipts(void *arg, const struct receipt_search *search, const struct mg_error *error)
{
	struct question *question = arg;
	uint64_t retired = registry_counts(question->engine->registry).retired;
	struct id_answer answer = { .kind = FOUND_ERROR, .error = error };
	struct query_record past;

	if (error == NULL)
		answer = decide(question, search, &past);
	if (answer.kind == FOUND_NOTHING && retired - question->retired >= REGISTRY_RETAINED) {
		ask_receipts(question); /* it may even have come and gone */
		return;
	}
	question->done(question->arg, &answer);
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
	static const struct mg_error no_memory = { MG_QUERY_FAILED, "the server is out of memory" };
	struct query_record *record = registry_find(engine->registry, scope, NULL);
	struct question *question;

	if (record != NULL && mg_id_equal(&record->tenant, &scope->tenant) &&
	    (!record->id_unchecked || (to_cancel && record->query != NULL))) {
		done(arg, &(struct id_answer){ .record = record });
	} else if ((question = malloc(sizeof *question)) != NULL) {
		*question = (struct question){
			.engine = engine, .scope = *scope, .done = done, .arg = arg
		};
		ask_receipts(question);
	} else {
		done(arg, &(struct id_answer){ .kind = FOUND_ERROR, .error = &no_memory });
	}
}
