#include "worker/hrana/pipeline.h"

#include <stdio.h>

#include "worker/db/counters.h"
#include "worker/db/keys.h"
#include "worker/hrana/execute.h"
#include "worker/hrana/preview.h"
#include "worker/job.h"
#include "worker/run/pragmas.h"
#include "worker/run/transaction.h"

#define ENTRY_SIZE 64
/* The answer is stored with the key, in room that max_db_size does not count. */
#define MAX_KEYED_BYTES (1 << 20)

static const char *const request_names[] = { MG_HRANA_REQUESTS(MG_AS_HRANA_NAME) };

/* What is written after this is taken back if the request or step fails. */
static bool
mark(struct pipeline *pipeline, bool want_rows)
{
	return job_check(pipeline->worker) && hrana_mark(pipeline->encoding, want_rows);
}

static bool
put_error(struct pipeline *pipeline, const char *before, const char *after)
{
	MG_AUTO_BUFFER error = { 0 };

	if (!execute_recover(pipeline, &error))
		return false;
	mg_sink_puts(pipeline->sink, before);
	mg_sink_add(pipeline->sink, error.data, error.length);
	mg_sink_puts(pipeline->sink, after);
	return true;
}

/* Decides the batch's next step, and notes it as skipped or, so far, as succeeded. */
static bool
start_step(struct pipeline *pipeline, const struct step *step, bool *runs)
{
	*runs = step_applies(step, &pipeline->outcomes, execute_is_autocommit(pipeline));
	if (!mg_buffer_add(&pipeline->outcomes, &(char){ *runs ? SUCCEEDED : SKIPPED }, 1))
		return job_fail_memory(pipeline->worker);
	return mark(pipeline, step->want_rows);
}

static bool
run_step(struct pipeline *pipeline, const struct step *step, const char *opening)
{
	mg_sink_puts(pipeline->sink, opening);
	if (execute_step(pipeline, step))
		return true;
	pipeline->outcomes.data[pipeline->outcomes.length - 1] = FAILED;
	return false;
}

static bool
run_cursor(struct pipeline *pipeline)
{
	char entry[ENTRY_SIZE];
	struct step step;
	bool runs;

	items_take_request(&pipeline->rest, &(enum mg_hrana_request){ 0 });
	for (size_t i = 0; items_take_step(&pipeline->rest, &pipeline->stored, &step); i++) {
		if (!start_step(pipeline, &step, &runs))
			return false;
		snprintf(entry, sizeof entry, "{\"type\":\"step_begin\",\"step\":%zu,", i);
		if (!runs || run_step(pipeline, &step, entry))
			continue;
		snprintf(
		    entry, sizeof entry, "{\"type\":\"step_error\",\"step\":%zu,\"error\":", i);
		if (!put_error(pipeline, entry, "}\n"))
			return false;
	}
	return true;
}

/* The errors follow all the results. While they wait, they count against the limit on bytes. */
static bool
run_batch(struct pipeline *pipeline)
{
	MG_AUTO_BUFFER errors = { 0 };
	struct mg_sink *sink = pipeline->sink;
	struct step step;
	bool runs;

	pipeline->outcomes.length = 0;
	mg_sink_puts(sink, ",\"result\":{\"step_results\":[");
	while (items_take_step(&pipeline->rest, &pipeline->stored, &step)) {
		bool succeeded;

		if (pipeline->outcomes.length > 0) {
			mg_sink_puts(sink, ",");
			mg_buffer_puts(&errors, ",");
		}
		pipeline->encoding->output.withheld = errors.length;
		if (!start_step(pipeline, &step, &runs))
			return false;
		succeeded = runs && run_step(pipeline, &step, "{");
		if (succeeded || !runs)
			mg_buffer_puts(&errors, "null");
		else if (!execute_recover(pipeline, &errors))
			return false;
		if (!succeeded)
			mg_sink_puts(sink, "null");
	}
	pipeline->encoding->output.withheld = 0;
	mg_sink_puts(sink, "],\"step_errors\":[");
	mg_sink_add(sink, errors.data, errors.length);
	mg_sink_puts(sink, "]}");
	return !errors.failed || job_fail_memory(pipeline->worker);
}

/* Writes what follows the response's type. */
static bool
respond(struct pipeline *pipeline, enum mg_hrana_request request)
{
	struct mg_items *rest = &pipeline->rest;
	struct stored *stored = &pipeline->stored;
	struct step step;
	int64_t id;

	switch (request) {
	case MG_HRANA_EXECUTE:
		items_take_step(rest, stored, &step);
		pipeline->encoding->drops_rows = !step.want_rows;
		mg_sink_puts(pipeline->sink, ",\"result\":{");
		return execute_step(pipeline, &step);
	case MG_HRANA_BATCH:
		return run_batch(pipeline);
	case MG_HRANA_SEQUENCE:
		return execute_sequence(pipeline, items_take_text(rest, stored));
	case MG_HRANA_DESCRIBE:
		mg_sink_puts(pipeline->sink, ",\"result\":{");
		return execute_describe(pipeline, items_take_text(rest, stored));
	case MG_HRANA_STORE_SQL:
		id = items_take_id(rest);
		step.text = items_take_text(rest, stored);
		return stored_add(stored, id, &step.text.sql, &pipeline->worker->error);
	case MG_HRANA_CLOSE_SQL:
		stored_remove(stored, items_take_id(rest));
		return true;
	case MG_HRANA_GET_AUTOCOMMIT:
		mg_sink_puts(pipeline->sink, ",\"is_autocommit\":");
		mg_sink_puts(pipeline->sink, execute_is_autocommit(pipeline) ? "true" : "false");
		return true;
	default:
		return true;
	}
}

static bool
run_requests(struct pipeline *pipeline)
{
	struct mg_sink *sink = pipeline->sink;
	enum mg_hrana_request request;

	mg_sink_puts(sink, "[");
	for (size_t i = 0; items_take_request(&pipeline->rest, &request); i++) {
		if (i > 0)
			mg_sink_puts(sink, ",");
		if (!mark(pipeline, true))
			return false;
		mg_sink_puts(sink, "{\"type\":\"ok\",\"response\":{\"type\":\"");
		mg_sink_puts(sink, request_names[request]);
		mg_sink_puts(sink, "\"");
		if (respond(pipeline, request))
			mg_sink_puts(sink, "}}");
		else if (request == MG_HRANA_BATCH || /* it has recovered from all that it could */
		    !put_error(pipeline, "{\"type\":\"error\",\"error\":", "}"))
			return false;
	}
	mg_sink_puts(sink, "]");
	return true;
}

static bool
start_keyed(struct worker *worker, bool *replayed)
{
	if (worker->transaction.aborted)
		return transaction_fail_aborted(worker);
	if (worker->transaction.owner != TRANSACTION_NONE)
		return mg_fail(&worker->error, MG_IDEMPOTENCY_UNSUPPORTED_IN_TRANSACTION,
		    "an idempotency key cannot be used inside the stream's open transaction");
	if (worker->job.max_bytes > MAX_KEYED_BYTES)
		worker->job.max_bytes = MAX_KEYED_BYTES;
	return transaction_begin(worker) && keys_replay(worker, replayed);
}

static bool
end_keyed(struct pipeline *pipeline)
{
	return !pipeline->begun
	    ? transaction_commit(pipeline->worker, true)
	    : mg_fail(&pipeline->worker->error, MG_IDEMPOTENCY_UNSUPPORTED_IN_TRANSACTION,
		  "a request with an idempotency key must commit the transaction that it begins");
}

/* A cursor that streams cannot change what its baton must say, since that is sent first. Nor can it
 * hold the turn for a slow reader, or lose a transaction to one that stops reading. */
static bool
run_all(struct pipeline *pipeline, bool only_reads)
{
	struct worker *worker = pipeline->worker;
	const struct mg_hrana_job *job = &worker->job.hrana;
	struct output *output;
	bool ok;

	pipeline->encoder = encoder_with(worker, &format_hrana);
	if (pipeline->encoder == NULL)
		return false;
	pipeline->encoding = encoder_encoding(pipeline->encoder);
	output = &pipeline->encoding->output;
	pipeline->sink = &output->sink;
	output->stream = job->cursor && only_reads && !job->resumes;
	worker->job.read_only |= output->stream;
	ok = job->cursor ? run_cursor(pipeline) : run_requests(pipeline);
	output->stream &= output->fd != -1; /* a short one needs no pipe */
	ok = ok && encoder_finish(pipeline->encoder) && (!pipeline->keyed || end_keyed(pipeline));
	encoder_free(pipeline->encoder);
	mg_buffer_free(&pipeline->outcomes);
	return ok;
}

static bool
run_job(struct pipeline *pipeline)
{
	struct worker *worker = pipeline->worker;
	bool only_reads, replayed = false;

	pipeline->keyed = mg_items_take(&pipeline->rest, MG_ITEM_KEY, &worker->key.text);
	if (!preview_pipeline(worker, pipeline->rest, &only_reads))
		return false;
	/* What cannot write is safe to repeat as it is. */
	pipeline->keyed &= !only_reads && !worker->job.read_only;
	if (pipeline->keyed && !start_keyed(worker, &replayed))
		return false;
	return replayed || run_all(pipeline, only_reads);
}

/* Notes what the stream leaves for its next request. */
static bool
keep_stream(struct pipeline *pipeline)
{
	struct worker *worker = pipeline->worker;
	struct mg_done *done = &worker->reply.done;

	if (!stored_keep(worker, &pipeline->stored)) {
		worker->spent = true;
		return false;
	}
	if (worker->transaction.owner == TRANSACTION_OURS && !done->in_doubt)
		transaction_rollback(worker);
	done->counters = counters_read(worker);
	done->stateless = worker->transaction.owner == TRANSACTION_NONE && worker->stored == NULL &&
	    !worker->guard.used_temp && !worker->stopped && !worker->spent &&
	    pragmas_are_as_new(worker);
	return true;
}

bool
pipeline_run(struct worker *worker)
{
	const struct mg_hrana_job *job = &worker->job.hrana;
	struct pipeline pipeline = { .worker = worker, .rest = worker->items };
	bool ok;

	if (!job->resumes) {
		counters_write(worker, job->counters);
		worker->transaction.aborted = job->aborted;
	}
	stored_load(worker, &pipeline.stored);
	ok = run_job(&pipeline);
	if (worker->job.session)
		return keep_stream(&pipeline) && ok;
	worker->transaction.aborted = false;
	return ok;
}
