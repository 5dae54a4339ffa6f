#include "tools/libmg/migrate/visit.h"

#include <stdarg.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "protocol/api/migration.h"
#include "shm/clock.h"
#include "tools/libmg/handle/handle.h"
#include "tools/libmg/outcome.h"

/* Beyond a request's statements, the server gives this many steps a statement's time: the wait for
 * the turn, and the scans for orphans before and after. */
#define TIMED_STEPS 3
#define TRANSPORT_SLACK_MS 60000
#define LAST_LOOK_MS 2000
#define HTTP_NOT_FOUND 404

bool
visit_refuse(struct visitor *visitor, const char *format, ...)
{
	char message[MGC_MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof message, format, args);
	va_end(args);
	outcome_clear(&visitor->outcome);
	outcome_fail(
	    &visitor->outcome, MGC_SQL, mg_codes[MG_MIGRATION_REFUSED].name, "%s", message);
	return false;
}

static bool
is_cancelled(void *run)
{
	return atomic_load(&((struct mgc_migrate *)run)->cancelled);
}

const struct mgc_result *
visit_query(struct visitor *visitor, struct mgc_request request, struct mgc_query **out)
{
	const struct mgc_result *result;

	if (visitor->last_look)
		request.timeout_ms = request.transport_timeout_ms = LAST_LOOK_MS;
	else
		request.interrupted = is_cancelled;
	request.arg = visitor->run;
	*out =
	    mgc_query_new(visitor->session != NULL ? visitor->session : visitor->tenant, &request);
	if (*out != NULL && !visitor->last_look && is_cancelled(visitor->run))
		mgc_query_interrupt(*out);
	result = mgc_query_run(*out);
	visitor->outcome = result->outcome;
	return result->outcome.kind == MGC_OK ? result : NULL;
}

json_t *
visit_post(struct visitor *visitor, const char *action, json_t *body, int64_t extra_ms)
{
	int64_t timeout_ms = visitor->run->timeout_ms;
	char path[sizeof MG_MIGRATIONS_PATH + MGC_WORD_SIZE], *text = NULL;
	const struct mgc_result *result;
	struct mgc_query *query;
	json_t *answer = NULL;
	struct mg_error error;

	if (json_object_set_new(body, "statement_timeout_ms", json_integer(timeout_ms)) == 0)
		text = json_dumps(body, JSON_COMPACT);
	json_decref(body);
	if (text == NULL) {
		outcome_no_memory(&visitor->outcome);
		return NULL;
	}
	snprintf(path, sizeof path, MG_MIGRATIONS_PATH "%s", action);
	result = visit_query(visitor,
	    (struct mgc_request){ .action = MGC_POST,
		.name = path,
		.statement.sql = text,
		.transport_timeout_ms = extra_ms + TIMED_STEPS * timeout_ms + TRANSPORT_SLACK_MS },
	    &query);
	if (result != NULL &&
	    (answer = mg_json_parse(result->body, result->body_length, &error)) == NULL)
		outcome_invalid_reply(&visitor->outcome);
	mgc_query_free(query);
	free(text);
	return answer;
}

static struct plan *
find_plan(struct mgc_migrate *run, const char *state, json_t *rows)
{
	json_t *known = json_object_get(run->plans, state);
	struct plan *plan;

	if (known != NULL)
		return plan_at(known);
	if ((plan = plan_new(&run->goal, state, rows)) == NULL ||
	    json_object_set_new(run->plans, state, json_integer((intptr_t)plan)) == 0)
		return plan;
	plan_free(plan);
	return NULL;
}

bool
visit_learn(struct visitor *visitor, json_t *answer)
{
	const char *state = mg_json_cstring(json_object_get(answer, "state"));
	struct mgc_migrate *run = visitor->run;
	struct plan *plan = NULL;

	pthread_mutex_lock(&run->lock);
	if (state != NULL &&
	    (plan = find_plan(run, state, json_object_get(answer, "ledger"))) != NULL)
		plan->holders++;
	pthread_mutex_unlock(&run->lock);
	if (plan == NULL)
		return outcome_invalid_reply(&visitor->outcome);
	visitor->visit->plan = plan;
	visitor->visit->version = plan->version;
	return true;
}

void
visit_forget(struct mgc_migrate *run, const struct plan *learnt)
{
	struct plan *plan;

	pthread_mutex_lock(&run->lock);
	plan = plan_at(json_object_get(run->plans, learnt->state.text));
	if (--plan->holders == 0) {
		json_object_del(run->plans, plan->state.text);
		plan_free(plan);
	}
	pthread_mutex_unlock(&run->lock);
}

const struct plan *
visit_usual(struct mgc_migrate *run, const struct plan *plan)
{
	pthread_mutex_lock(&run->lock);
	if (plan != NULL)
		run->usual = plan;
	plan = run->usual;
	pthread_mutex_unlock(&run->lock);
	return plan;
}

void
visit_note_epoch(struct visit *visit, const json_t *answer)
{
	const json_t *epoch = json_object_get(answer, "epoch");

	if (json_is_integer(epoch))
		visit->epoch = json_integer_value(epoch);
}

json_t *
visit_read(struct visitor *visitor, bool with_schema)
{
	const struct plan *usual = visit_usual(visitor->run, NULL);
	json_t *answer = visit_post(visitor, MG_MIGRATE_READ,
	    json_pack("{ss* sb}", "state", usual != NULL ? usual->state.text : NULL, "schema",
		with_schema),
	    0);

	visit_note_epoch(visitor->visit, answer);
	if (answer == NULL || visit_learn(visitor, answer))
		return answer;
	json_decref(answer);
	return NULL;
}

bool
visit_server_unusable(const struct mgc_outcome *outcome)
{
	return outcome->kind == MGC_TRANSPORT || outcome->kind == MGC_AUTH ||
	    outcome->kind == MGC_UNSUPPORTED || strcmp(outcome->code, "CLOSED") == 0 ||
	    (outcome->kind == MGC_OUTCOME_UNKNOWN && outcome->http_status == 0);
}

static bool
tenant_absent(const struct mgc_outcome *outcome)
{
	return outcome->http_status == HTTP_NOT_FOUND ||
	    outcome_has_code(outcome, MG_TENANT_SUSPENDED);
}

/* The file that was sent on a wrong guess is not the one that this tenant needs. */
static void
blame_own_file(struct visit *visit, const struct plan *own)
{
	if (visit->file == NULL || visit->plan == own)
		return;
	visit->file = plan_has_work(own) && own->count > 0 ? own->tasks[0].migration->name : NULL;
	visit->line = 0;
}

/* The ledger is the only truth, so it is read again: a file may have committed before the error.
 * That also shows whether the tenant, or the server, is still there. */
static void
examine_failure(struct visitor *visitor, struct mgc_outcome *failure)
{
	struct mgc_migrate *run = visitor->run;
	struct visit *visit = visitor->visit, again = { .epoch = EPOCH_UNKNOWN };
	json_t *answer = NULL;

	if (run_applies(run)) {
		visitor->visit = &again;
		visitor->last_look = is_cancelled(run);
		answer = visit_read(visitor, false);
		json_decref(answer);
	}
	if (answer == NULL && visit_server_unusable(&visitor->outcome)) {
		batch_stop(run, visitor->outcome.kind == MGC_AUTH ? "unauthorized" : "unavailable");
	} else if (answer == NULL && tenant_absent(&visitor->outcome)) {
		*failure = visitor->outcome;
		if (failure->http_status == HTTP_NOT_FOUND)
			outcome_fail(failure, MGC_REFUSED, "TENANT_NOT_FOUND", "%s",
			    visit->named ? "there is no such tenant"
					 : "it was dropped during the run");
		visit->file = NULL;
		visit->result = visit->named ? RESULT_FAILED : RESULT_LEFT_OUT;
	} else if (answer != NULL && !run->dry_run) {
		visit->version = again.version;
		if (visit->epoch == EPOCH_UNKNOWN && failure->receipt.committed == MGC_COMMITTED_NO)
			visit->epoch = again.epoch;
		if (visit->applied == 0 && visit->from == NULL &&
		    failure->receipt.committed == MGC_COMMITTED_NO) {
			visit->from = again.version;
			blame_own_file(visit, again.plan);
		}
		if (again.plan->refusal.code == MG_OK && !plan_has_work(again.plan))
			visit->result = visit->applied > 0 ? RESULT_MIGRATED : RESULT_CURRENT;
	}
}

static void
take_failure(struct visitor *visitor)
{
	struct mgc_outcome failure = visitor->outcome;
	struct visit *visit = visitor->visit;

	if (visit->result == RESULT_NOT_STARTED)
		visit->result = RESULT_FAILED;
	/* A cancel that overtakes a request with "keep" cannot name its session, and so conflicts.
	 */
	if ((failure.kind == MGC_CANCELLED || failure.kind == MGC_ID_CONFLICT) &&
	    is_cancelled(visitor->run))
		visit->result = RESULT_CANCELLED;
	if (visitor->tenant != NULL && !outcome_has_code(&failure, MG_MIGRATION_REFUSED))
		examine_failure(visitor, &failure);
	/* The usual advice, not to retry, is wrong for a migration. */
	if (failure.kind == MGC_OUTCOME_UNKNOWN)
		TEXT_SET(failure.message,
		    "the server could not say whether this committed; run it again, since the ledger knows");
	if (visit->result != RESULT_MIGRATED && visit->result != RESULT_CURRENT &&
	    (visit->failure = malloc(sizeof failure)) != NULL)
		*visit->failure = failure;
}

/* A server that has the migration routes can cancel, so once one has answered, the other tenants'
 * are not asked: one that lacks them refuses the first request. */
static struct mgc_db *
open_tenant(struct mgc_migrate *run, const char *name, struct mgc_outcome *outcome)
{
	struct mgc_db *tenant = mgc_tenant(run->db, name, outcome);

	if (tenant != NULL && visit_usual(run, NULL) != NULL)
		handle_set_features(tenant, &(struct mgc_features){ .cancellation = true });
	return tenant;
}

void
visit_tenant(struct mgc_migrate *run, struct visit *visit, bool (*act)(struct visitor *))
{
	struct visitor visitor = { .run = run, .visit = visit, .tenant = run->db };
	int64_t started_ns = mg_now_ns();
	bool ok;

	if (visit->tenant != NULL)
		visitor.tenant = open_tenant(run, visit->tenant, &visitor.outcome);
	ok = visitor.tenant != NULL && act(&visitor);
	mgc_free(visitor.session);
	visitor.session = NULL;
	if (!ok)
		take_failure(&visitor);
	if (visit->tenant != NULL)
		mgc_free(visitor.tenant);
	visit->elapsed_ms = (mg_now_ns() - started_ns) / MG_NS_PER_MS;
}
