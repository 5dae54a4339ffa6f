#include "tools/mgctl/live/kill.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/api/json.h"
#include "protocol/api/status.h"
#include "shm/clock.h"
#include "tools/mgctl/frame/outcome.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/live/sessions.h"

#define HTTP_NOT_FOUND 404

struct victim {
	const char *id, *tenant;
	struct live_query seen;
	bool in_memory;
	bool idle; /* the id is a session's, and its transaction is to end */
	struct mgc_db *db; /* under its tenant, if that is known */
	char cancel_outcome[MGC_WORD_SIZE];
	bool answered; /* by mgd; the outcome then has its status, and otherwise why not */
	struct mgc_outcome outcome;
	const char *ending; /* what mgd said of an idle one */
	enum worker_fate fate;
	struct mg_buffer summary;
};

/* Returns how long mgd may take over it. */
static int64_t
poison(const struct source *source, struct victim *victim, const json_t *row)
{
	enum mg_cancel answer;

	victim->id = member_text(row, "query_id");
	victim->tenant = member_text(row, "tenant");
	victim->idle = row_is_idle(row);
	victim->in_memory = source_find(source, row, &victim->seen);
	if (!victim->in_memory)
		return SOURCE_PATIENCE_MS;
	answer = memory_poison(&source->memory, &victim->seen);
	if (answer != MG_CANCEL_FINISHED)
		snprintf(victim->cancel_outcome, MGC_WORD_SIZE, "%s", mg_cancel_names[answer]);
	return SOURCE_SILENCE_MS + (victim->idle ? 0 : (int64_t)victim->seen.entry.grace_ms);
}

/* A session that has gone has been rolled back too. */
static void
send_rollback(struct mgc_db *server, struct victim *victim, int64_t patience_ms)
{
	json_auto_t *path =
	    must(json_sprintf("/admin/sessions/%s/rollback", path_escape(victim->id).text));
	const struct mgc_call call = {
		.method = "POST", .path = json_string_value(path), .timeout_ms = patience_ms
	};
	json_auto_t *answer = target_ask(server, &call, &victim->outcome);
	struct mgc_receipt *receipt = &victim->outcome.receipt;
	bool gone = victim->outcome.http_status == HTTP_NOT_FOUND;
	enum mg_cancel outcome = MG_CANCEL_FINISHED;

	if (!(victim->answered = gone || victim->outcome.kind == MGC_OK))
		return;
	if (strcmp(member_text(answer, "outcome"), "rolled_back") == 0)
		outcome = MG_CANCEL_ACCEPTED;
	else if (strcmp(member_text(answer, "outcome"), "too_late") == 0)
		outcome = MG_CANCEL_LATE;
	*receipt = (struct mgc_receipt){ .terminal = outcome == MG_CANCEL_ACCEPTED,
		.committed = MGC_COMMITTED_NO };
	snprintf(receipt->status, sizeof receipt->status, "%s", member_text(answer, "outcome"));
	snprintf(victim->cancel_outcome, MGC_WORD_SIZE, "%s", mg_cancel_names[outcome]);
	victim->ending = gone ? "the session has ended" : session_outcome_text(answer);
}

static void
send_cancel(const struct source *source, struct mgc_db *server, struct victim *victim)
{
	bool named = *victim->tenant != '\0' && !target_names_tenant(source->name, victim->tenant);

	victim->db = named ? mgc_tenant(server, victim->tenant, &victim->outcome) : server;
	victim->answered =
	    victim->db != NULL && mgc_cancel(victim->db, victim->id, &victim->outcome);
	if (victim->answered && *victim->cancel_outcome == '\0')
		memcpy(
		    victim->cancel_outcome, victim->outcome.receipt.cancel_outcome, MGC_WORD_SIZE);
}

static void
await_end(struct victim *victim, int64_t until_ns)
{
	struct mgc_outcome status;

	while (!victim->outcome.receipt.terminal && mgc_status(victim->db, victim->id, &status)) {
		victim->outcome = status;
		if (status.receipt.terminal || !outcome_pause(until_ns))
			break;
	}
}

static void
summarize_answer(struct victim *victim)
{
	const struct mgc_receipt *receipt = &victim->outcome.receipt;
	struct mg_buffer *out = &victim->summary;

	if (!receipt->terminal) {
		mg_buffer_printf(
		    out, "still %s; mgctl status will tell how it ends", receipt->server_state);
		return;
	}
	mg_buffer_printf(out, "%s; ", receipt->status);
	receipt_describe(out, receipt);
}

/* Once poison has won, the block's receipt can no longer change. */
static void
take_block_receipt(struct victim *victim)
{
	const struct live_query *seen = &victim->seen;
	struct mgc_receipt *receipt = &victim->outcome.receipt;
	struct mg_status status = { .receipt = seen->receipt };

	if (!seen->word.open || !mg_word_stopped(seen->word) || !seen->has_receipt)
		return;
	mg_status_cancel(&status, seen->word.poison);
	snprintf(receipt->status, sizeof receipt->status, "%s", mg_status_name(&status));
	receipt->terminal = true;
	receipt->committed = mg_status_committed(&status) ? MGC_COMMITTED_YES : MGC_COMMITTED_NO;
	receipt->committed_statements = seen->receipt.committed_statements;
	receipt->last_commit_statement_index = seen->receipt.last_commit_index;
	receipt->last_commit_epoch = seen->receipt.epoch;
}

/* Returns whether the query is sure to stop. */
static bool
stop_without_mgd(const struct source *source, struct victim *victim)
{
	struct mg_buffer *out = &victim->summary;
	int pid, cause;

	victim->outcome.receipt = (struct mgc_receipt){ .committed = MGC_COMMITTED_UNKNOWN };
	if (!victim->in_memory || *victim->cancel_outcome == '\0') {
		mg_buffer_printf(out, "could not cancel it: %s", victim->outcome.message);
		return false;
	}
	victim->fate = memory_kill_worker(&source->memory, &victim->seen);
	cause = errno;
	pid = victim->seen.entry.pid;
	take_block_receipt(victim);
	if (victim->outcome.receipt.terminal) {
		summarize_answer(victim);
		mg_buffer_puts(out, "; ");
	}
	mg_buffer_puts(out, "mgd did not answer");
	if (victim->fate == WORKER_KILLED)
		mg_buffer_printf(out, ", so worker %d was killed", pid);
	else if (victim->fate == WORKER_EXITED)
		mg_buffer_printf(out, ", and worker %d has exited", pid);
	else if (victim->fate == WORKER_SPARED)
		mg_buffer_printf(out, ", and worker %d is left alone to finish its commit", pid);
	else if (victim->fate == WORKER_UNREACHABLE)
		mg_buffer_printf(
		    out, ", and worker %d could not be killed: %s", pid, strerror(cause));
	return victim->fate != WORKER_UNREACHABLE;
}

static json_t *
describe(const struct victim *victim)
{
	const struct mgc_receipt *receipt = &victim->outcome.receipt;
	bool known = receipt->terminal && receipt->committed != MGC_COMMITTED_UNKNOWN;

	return must(json_pack("{ss ss? ss? ss? so so so sb sb so}", "query_id", victim->id, //
	    "tenant", *victim->tenant != '\0' ? victim->tenant : NULL, //
	    "cancel_outcome", *victim->cancel_outcome != '\0' ? victim->cancel_outcome : NULL, //
	    "status", *receipt->status != '\0' ? receipt->status : NULL, //
	    "committed",
	    known ? json_boolean(receipt->committed == MGC_COMMITTED_YES) : json_null(), //
	    "committed_statements",
	    known ? json_integer(receipt->committed_statements) : json_null(), //
	    "last_commit_epoch_text",
	    receipt->last_commit_epoch != 0 ? json_sprintf("%" PRIu64, receipt->last_commit_epoch)
					    : json_null(), //
	    "mgd_answered", victim->answered, //
	    "worker_killed", victim->fate == WORKER_KILLED, //
	    "summary", mg_json_text(must(victim->summary.data))));
}

/* Stops asking at the first silence, which would otherwise be waited out once for each. */
static struct mgc_db *
send_cancels(const struct source *source, struct victim *victims, size_t count, int64_t patience_ms)
{
	struct mgc_options options = target_options(source->name, NULL, TARGET_RUNNING);
	struct mgc_outcome last;
	struct mgc_db *server;

	options.transport_timeout_ms = patience_ms;
	server = mgc_open(source->name, &options, &last);
	for (size_t i = 0; i < count; i++) {
		victims[i].outcome = last;
		if (server == NULL || last.kind == MGC_TRANSPORT)
			continue;
		if (victims[i].idle)
			send_rollback(server, &victims[i], patience_ms);
		else
			send_cancel(source, server, &victims[i]);
		last = victims[i].outcome;
	}
	return server;
}

json_t *
kill_queries(struct source *source, const json_t *rows)
{
	size_t count = json_array_size(rows);
	struct victim *victims = must(calloc(count + 1, sizeof *victims));
	json_t *results = must(json_array());
	int64_t patience_ms = 0, until_ns;
	struct mgc_db *server = NULL;

	for (size_t i = 0; i < count; i++) {
		int64_t ms = poison(source, &victims[i], json_array_get(rows, i));

		patience_ms = ms > patience_ms ? ms : patience_ms;
	}
	if (count > 0)
		server = send_cancels(source, victims, count, patience_ms);
	until_ns = mg_now_ns() + OUTCOME_SETTLE_NS;
	for (struct victim *victim = victims; victim < victims + count; victim++) {
		if (*victim->cancel_outcome != '\0')
			mg_buffer_printf(&victim->summary, "%s: ", victim->cancel_outcome);
		if (victim->ending != NULL) {
			mg_buffer_puts(&victim->summary, victim->ending);
		} else if (victim->answered) {
			await_end(victim, until_ns);
			summarize_answer(victim);
		} else if (!stop_without_mgd(source, victim)) {
			source->target.exit_code = EXIT_FAILED;
		}
		json_array_append_new(results, describe(victim));
		mg_buffer_free(&victim->summary);
		if (victim->db != server)
			mgc_free(victim->db);
	}
	mgc_free(server);
	free(victims);
	return results;
}
