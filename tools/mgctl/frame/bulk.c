#include "tools/mgctl/frame/bulk.h"

#include <pthread.h>
#include <sys/param.h>

#include "protocol/api/json.h"
#include "protocol/system/thread.h"
#include "tools/mgctl/frame/progress.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/frame/terminal.h"

#define DEFAULT_JOBS 8
#define MAX_JOBS 64

struct tally {
	size_t counts[BULK_FAILED + 1], left;
	bool refused; /* the credential was, so running it again would not help */
	json_t *failures; /* name to message */
};

/* What the threads share. The lock guards what follows it, the exit code, and standard error. */
struct run {
	struct target *target;
	const struct bulk *bulk;
	pthread_mutex_t lock;
	size_t next;
	bool stopped;
	struct progress progress;
	struct tally tally;
};

/* In the order of the items, whichever ended first. */
static json_t *
list_failures(const struct bulk *bulk, const struct tally *tally)
{
	json_t *list = must(json_array());

	for (size_t i = 0; i < json_array_size(bulk->items); i++) {
		const char *name = member_text(json_array_get(bulk->items, i), "name");
		json_t *message = json_object_get(tally->failures, name);

		if (message != NULL)
			json_array_append_new(
			    list, must(json_pack("{s:s, s:O}", "name", name, "error", message)));
	}
	return list;
}

static void
summarize(const struct call *call, const struct bulk *bulk, const struct tally *tally)
{
	size_t done = tally->counts[BULK_DONE];
	json_auto_t *summary = NULL;

	if (tally->left > 0)
		report_note("stopped with %zu left%s", tally->left,
		    tally->refused ? "" : "; run the same command again to resume");
	if (!call_has(call, "json")) {
		print_line("%s %zu tenant%s; %zu skipped, %zu failed", bulk->done, done,
		    plural(done), tally->counts[BULK_SKIPPED], tally->counts[BULK_FAILED]);
		return;
	}
	summary = must(json_pack("{s:I, s:I, s:I, s:o}", "done", (json_int_t)done, "skipped",
	    (json_int_t)tally->counts[BULK_SKIPPED], "left", (json_int_t)tally->left, "failed",
	    list_failures(bulk, tally)));
	show_json(summary);
}

static bool
concerns_all(const struct mgc_outcome *outcome)
{
	return outcome->kind == MGC_TRANSPORT || outcome->kind == MGC_AUTH || interrupt_requested();
}

/* With the lock held. */
static void
count(struct run *run, const char *name, enum bulk_result result, const struct mgc_outcome *outcome)
{
	struct tally *tally = &run->tally;

	if (result == BULK_FATAL || (result == BULK_FAILED && concerns_all(outcome))) {
		if (!run->stopped)
			target_fail(run->target, outcome);
		run->stopped = true;
		tally->refused |= outcome->kind == MGC_AUTH;
		return;
	}
	if (result == BULK_PARTLY_DONE)
		result = BULK_FAILED;
	tally->counts[result]++;
	tally->left--;
	if (result == BULK_FAILED) {
		int code = report_error("%s: %s", name, outcome->message);

		if (!run->stopped)
			run->target->exit_code = code;
		json_object_set_new(tally->failures, name, mg_json_text(outcome->message));
	}
	progress_update(&run->progress, run->progress.total - (int64_t)tally->left);
}

static void *
work(void *arg)
{
	struct run *run = arg;
	const json_t *item;

	pthread_mutex_lock(&run->lock);
	while (!run->stopped && !interrupt_requested() &&
	    (item = json_array_get(run->bulk->items, run->next++)) != NULL) {
		struct mgc_outcome outcome;
		enum bulk_result result;

		pthread_mutex_unlock(&run->lock);
		result = run->bulk->step(run->target, item, run->bulk->arg, &outcome);
		pthread_mutex_lock(&run->lock);
		count(run, member_text(item, "name"), result, &outcome);
	}
	pthread_mutex_unlock(&run->lock);
	return NULL;
}

bool
bulk_run(const struct call *call, struct target *target, const struct bulk *bulk)
{
	size_t total = json_array_size(bulk->items);
	struct run run = { .target = target,
		.bulk = bulk,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.progress = progress_start(bulk->doing, "tenants", (int64_t)total),
		.tally = { .left = total, .failures = must(json_object()) } };

	interrupt_catch();
	mg_threads_work(bulk->in_order ? 1 : MIN(call_number(call, "jobs", DEFAULT_JOBS), MAX_JOBS),
	    work, &run);
	progress_clear();
	if (run.tally.left > 0 && interrupt_requested())
		target->exit_code = EXIT_CANCELLED;
	if (bulk->done != NULL)
		summarize(call, bulk, &run.tally);
	json_decref(run.tally.failures);
	return run.tally.left == 0;
}
