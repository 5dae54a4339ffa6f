#include "tools/mgctl/commands/tenants/bulk.h"

#include "protocol/api/json.h"
#include "tools/mgctl/frame/progress.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/frame/terminal.h"

struct tally {
	size_t counts[BULK_FAILED + 1], left;
	json_t *failures;
};

static void
summarize(const struct call *call, const struct bulk *bulk, const struct tally *tally)
{
	size_t done = tally->counts[BULK_DONE];
	json_t *summary;

	if (tally->left > 0)
		report_note(
		    "stopped with %zu left; run the same command again to resume", tally->left);
	if (!call_has(call, "json")) {
		print_line("%s %zu tenant%s; %zu skipped, %zu failed", bulk->done, done,
		    plural(done), tally->counts[BULK_SKIPPED], tally->counts[BULK_FAILED]);
		return;
	}
	summary = must(json_pack("{s:I, s:I, s:I, s:O}", "done", (json_int_t)done, "skipped",
	    (json_int_t)tally->counts[BULK_SKIPPED], "left", (json_int_t)tally->left, "failed",
	    tally->failures));
	show_json(summary);
	json_decref(summary);
}

static bool
concerns_all(const struct mgc_outcome *outcome)
{
	return outcome->kind == MGC_TRANSPORT || outcome->kind == MGC_AUTH || interrupt_requested();
}

bool
bulk_run(const struct call *call, struct target *target, const struct bulk *bulk)
{
	size_t total = json_array_size(bulk->items);
	struct progress progress = progress_start(bulk->doing, "tenants", (int64_t)total);
	struct tally tally = { .left = total, .failures = must(json_array()) };

	interrupt_catch();
	for (; tally.left > 0 && !interrupt_requested(); tally.left--) {
		const json_t *item = json_array_get(bulk->items, total - tally.left);
		const char *name = member_text(item, "name");
		struct mgc_outcome outcome;
		enum bulk_result result = bulk->step(target, item, bulk->arg, &outcome);

		if (result == BULK_HOPELESS || (result == BULK_FAILED && concerns_all(&outcome))) {
			target_fail(target, &outcome);
			break;
		}
		tally.counts[result]++;
		if (result == BULK_FAILED) {
			target->exit_code = report_error("%s: %s", name, outcome.message);
			json_array_append_new(tally.failures,
			    json_pack("{s:s, s:o}", "name", name, "error",
				mg_json_text(outcome.message)));
		}
		progress_update(&progress, (int64_t)(total - tally.left + 1));
	}
	progress_clear();
	if (tally.left > 0 && interrupt_requested())
		target->exit_code = EXIT_CANCELLED;
	summarize(call, bulk, &tally);
	json_decref(tally.failures);
	return tally.left == 0;
}
