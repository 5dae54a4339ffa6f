#include "worker/migrate/answer.h"

#include <stdlib.h>

#include "protocol/api/json.h"
#include "shm/clock.h"
#include "worker/db/connection.h"
#include "worker/db/markers.h"
#include "worker/job.h"
#include "worker/run/transaction.h"

int64_t
request_timeout_ms(const json_t *request)
{
	int64_t given = json_integer_value(json_object_get(request, "statement_timeout_ms"));

	return given > 0 ? given : MG_DEFAULT_STATEMENT_TIMEOUT_MS;
}

bool
request_invalid(struct worker *worker, const char *what)
{
	return mg_fail(
	    &worker->error, MG_INVALID_QUERY_OPTIONS, "invalid migration request: %s", what);
}

bool
answer_send(struct worker *worker, const struct ledger *ledger, json_t *members)
{
	char *text = NULL;
	bool ok;

	if (json_object_set_new(members, "state", mg_json_text(ledger->state.text)) == 0)
		text = mg_json_dump(members, JSON_EMBED);
	ok = text != NULL ? job_return(worker, text, strlen(text)) : job_fail_memory(worker);
	free(text);
	json_decref(members);
	return ok;
}

/* After a restore, the last commit may be another tenant's, and its epoch then names another state
 * in this one's history. The present names the right one, and is before the next commit. */
static uint64_t
epoch_of_state(const struct markers *markers)
{
	uint64_t before_us = (uint64_t)mg_unix_us() - 1;

	return markers->epoch < markers->restored && markers->restored < before_us ? before_us
										   : markers->epoch;
}

bool
answer_note_epoch(struct worker *worker, json_t *members)
{
	struct markers markers;

	if (json_object_get(members, "epoch") != NULL)
		return true;
	return markers_peek(worker, &markers) &&
	    (json_object_set_new(
		 members, "epoch", json_integer((json_int_t)epoch_of_state(&markers))) == 0 ||
		job_fail_memory(worker));
}

bool
answer_commit(struct worker *worker, const struct ledger *ledger, json_t *members, bool checkpoint)
{
	if (!answer_send(worker, ledger, members) || !transaction_commit(worker, !checkpoint))
		return false;
	if (checkpoint && !connection_checkpoint(worker, 0, true))
		worker->error.code = MG_OK;
	return true;
}

bool
answer_stale(struct worker *worker, json_t *members)
{
	struct ledger ledger;

	/* The run that is ahead must not wait while a long ledger is read. */
	transaction_rollback(worker);
	if (!worker->spent)
		turn_release(worker);
	if (json_object_set_new(members, "stale", json_true()) != 0)
		job_fail_memory(worker);
	else if (ledger_open(worker, &ledger) && ledger_describe(worker, &ledger, members))
		return answer_send(worker, &ledger, members);
	json_decref(members);
	return false;
}
