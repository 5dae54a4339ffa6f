#include "tools/mgctl/commands/migrate/migrate.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "tools/mgctl/commands/areas.h"
#include "tools/mgctl/commands/migrate/summary.h"
#include "tools/mgctl/frame/progress.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/frame/terminal.h"

#define REDRAW_MS 200
#define BACKFILLS_SHOWN 4

/* The values of an option that repeats, with room for the arguments too. The array is the caller's.
 */
static const char **
collect(const struct call *call, const char *name, size_t *count)
{
	const char **values = must(calloc(call->ngiven + call->nargs + 1, sizeof *values)), *value;
	size_t cursor = 0;

	for (*count = 0; (value = call_next(call, name, &cursor)) != NULL;)
		values[(*count)++] = value;
	return values;
}

static void
options_free(const struct mgc_migrate_options *options)
{
	free((void *)options->tenants);
	free((void *)options->placeholders);
	free((void *)options->accept_changed);
}

static struct mgc_migrate_options
options_of(const struct call *call, enum mgc_migrate_action action)
{
	struct mgc_migrate_options options = { .action = action,
		.directory = call->args[1],
		.to = call_text(call, "to"),
		.from = call_text(call, "from"),
		.timeout_ms = call_number(call, "timeout", 0),
		.jobs = call_number(call, "jobs", 0),
		.canary = call_number(call, "canary", 0),
		.max_failures = call_number(call, "max-failures", 0),
		.dry_run = call_has(call, "dry-run"),
		.allow_out_of_order = call_has(call, "allow-out-of-order"),
		.allow_missing = call_has(call, "allow-missing") };
	const char **tenants = collect(call, "tenant", &options.tenant_count);

	/* "--tenant a b c" */
	for (size_t i = 2; i < call->nargs; i++)
		tenants[options.tenant_count++] = call->args[i];
	if (call_has(call, "all"))
		tenants[options.tenant_count++] = "*";
	options.tenants = tenants;
	options.placeholders = collect(call, "placeholder", &options.placeholder_count);
	options.accept_changed = collect(call, "accept-changed", &options.accept_changed_count);
	return options;
}

static json_t *
json_of(const struct mgc_migrate_event *event)
{
	struct mg_error error;

	return must(mg_json_parse(event->json, strlen(event->json), &error));
}

/* A terminal gets the bar and the failures; anything else, a line for each tenant that changed. */
static void
show_event(const struct mgc_migrate_event *event, bool quiet, bool terminal)
{
	json_t *entry;

	if (quiet || (terminal && event->outcome == NULL))
		return;
	entry = json_of(event);
	progress_clear();
	summary_tenant(entry);
	json_decref(entry);
}

/* "2 failed, acme: 41% (410000 rows) of 3_totals.sql" */
static void
describe_work(struct mg_buffer *out, struct mgc_migrate *run, int64_t failed)
{
	struct mgc_backfill backfills[BACKFILLS_SHOWN];
	size_t count = mgc_migrate_backfills(run, backfills, BACKFILLS_SHOWN);

	out->length = 0;
	if (failed > 0)
		mg_buffer_printf(out, "%lld failed", (long long)failed);
	for (size_t i = 0; i < count; i++)
		mg_buffer_printf(out, "%s%s: %d%% (%lld rows) of %s", out->length > 0 ? ", " : "",
		    backfills[i].tenant, (int)(100 * backfills[i].share),
		    (long long)backfills[i].rows, backfills[i].file);
}

static const struct mgc_migrate_event *
watch(struct mgc_migrate *run, const char *label, bool quiet)
{
	struct pollfd waits[] = { { mgc_migrate_fd(run), POLLIN, 0 },
		{ interrupt_fd(), POLLIN, 0 } };
	struct progress progress = progress_start(label, "tenants", 0);
	bool terminal = terminal_capable(stdout), stopping = false;
	const struct mgc_migrate_event *event;
	int64_t finished = 0, failed = 0;
	struct mg_buffer detail = { 0 };

	for (;;) {
		while (
		    (event = mgc_migrate_next(run, 0)) != NULL && event->kind != MGC_MIGRATE_DONE) {
			show_event(event, quiet, terminal);
			finished = event->finished;
			failed = event->failed;
		}
		if (event != NULL)
			break;
		fflush(stdout);
		progress.total = mgc_migrate_total(run);
		describe_work(&detail, run, failed);
		progress.detail = detail.length > 0 ? detail.data : NULL;
		progress_update(&progress, finished);
		poll(waits, stopping ? 1 : 2, REDRAW_MS);
		if (!stopping && (stopping = interrupt_requested())) {
			report_note("stopping; what has not committed is rolled back");
			mgc_migrate_cancel(run);
		}
	}
	progress_clear();
	mg_buffer_free(&detail);
	return event;
}

static int
run_batch(const struct call *call, const struct mgc_migrate_options *options, struct target *target)
{
	bool status = options->action == MGC_MIGRATE_STATUS, as_json = call_has(call, "json");
	const char *label = status ? "Reading" : options->dry_run ? "Rehearsing" : "Migrating";
	const struct mgc_migrate_event *done;
	struct mgc_outcome outcome;
	struct mgc_migrate *run;
	json_t *report;

	interrupt_catch();
	if ((run = mgc_migrate_start(target->db, options, &outcome)) == NULL)
		return report_error("%s", outcome.message);
	done = watch(run, label, status || as_json);
	outcome = *done->outcome;
	if (done->json == NULL) {
		target_fail(target, &outcome);
	} else {
		report = json_of(done);
		(as_json ? show_json : status ? summary_status : summary_run)(report);
		json_decref(report);
	}
	mgc_migrate_free(run);
	if (outcome.kind == MGC_OK)
		return EXIT_OK;
	return outcome.kind == MGC_CANCELLED ? EXIT_CANCELLED : EXIT_FAILED;
}

static int
confirm_down(const struct call *call, const struct mgc_migrate_options *options)
{
	const char *whom = call_has(call, "all") ? "every tenant" : "the chosen tenants";

	if (options->action != MGC_MIGRATE_DOWN || options->dry_run)
		return EXIT_OK;
	if (strcmp(options->to, "none") == 0)
		return confirm(call, "Undo every migration on %s? That may drop data.", whom);
	return confirm(
	    call, "Undo the migrations after %s on %s? That may drop data.", options->to, whom);
}

static int
run_action(const struct call *call, enum mgc_migrate_action action)
{
	struct mgc_migrate_options options;
	struct mgc_outcome outcome;
	struct target target;
	int code;

	if (call_has(call, "all") == call_has(call, "tenant") ||
	    (call_has(call, "all") && call->nargs > 2))
		return call_misuse(call, "say which tenants, with either --all or --tenant");
	if (call_has(call, "to") && call_has(call, "from"))
		return call_misuse(call, "give --to or --from, not both");
	options = options_of(call, action);
	/* A directory that is refused must not leave a new data directory behind. */
	if (!mgc_migrate_check(&options, &outcome)) {
		code = report_error("%s", outcome.message);
	} else if ((code = confirm_down(call, &options)) == EXIT_OK) {
		if (target_open(&target, call->args[0], NULL,
			action == MGC_MIGRATE_UP && !options.dry_run ? TARGET_CREATE
								     : TARGET_EXISTING))
			target.exit_code = run_batch(call, &options, &target);
		code = target_close(&target);
	}
	options_free(&options);
	return code;
}

static int
run_up(const struct call *call)
{
	return run_action(call, MGC_MIGRATE_UP);
}

static int
run_down(const struct call *call)
{
	if (!call_has(call, "to"))
		return call_misuse(call, "say which version to go back to, with --to");
	return run_action(call, MGC_MIGRATE_DOWN);
}

static int
run_status(const struct call *call)
{
	return run_action(call, MGC_MIGRATE_STATUS);
}

static int
run_baseline(const struct call *call)
{
	return run_action(call, MGC_MIGRATE_BASELINE);
}

static int
run_new(const struct call *call)
{
	struct mgc_outcome outcome;
	char path[PATH_MAX];

	if (!mgc_migrate_new(call->args[0], call->args[1], path, sizeof path, &outcome))
		return report_error("%s", outcome.message);
	print_line("%s", path);
	return EXIT_OK;
}

bool
migrate_check(const struct call *call, const char *directory)
{
	struct mgc_migrate_options options = { .directory = directory };
	struct mgc_outcome outcome;

	options.placeholders = collect(call, "placeholder", &options.placeholder_count);
	if (!mgc_migrate_check(&options, &outcome))
		report_error("%s", outcome.message);
	options_free(&options);
	return outcome.kind == MGC_OK;
}

bool
migrate_tenant(
    const struct call *call, struct target *target, const char *directory, const char *tenant)
{
	struct mgc_migrate_options options = { .directory = directory, .tenant_count = 1 };
	struct mgc_outcome outcome;
	struct mgc_migrate *run;

	options.tenants = &tenant;
	options.placeholders = collect(call, "placeholder", &options.placeholder_count);
	if ((run = mgc_migrate_start(target->db, &options, &outcome)) != NULL)
		outcome = *mgc_migrate_wait(run, NULL, NULL)->outcome;
	mgc_migrate_free(run);
	free((void *)options.placeholders);
	if (outcome.kind != MGC_OK) {
		report_error("%s", outcome.message);
		target->exit_code = report_error(
		    "tenant %s exists, but is not at the latest version; \"mgctl migrate up\" finishes it",
		    tenant);
	}
	return outcome.kind == MGC_OK;
}

#define SELECTION \
	{ "all", OPTION_FLAG, .help = "Every tenant" }, \
	    { "tenant", OPTION_TEXT, "NAME", "This tenant, or those that match a quoted glob", \
		    .letter = 't', .repeats = true }, \
	    { "jobs", OPTION_NUMBER, "N", "Tenants at once (default 4)", .letter = 'j' }, \
	    OPTION_PLACEHOLDER, OPTION_JSON

#define ALLOW_MISSING \
	{ \
		"allow-missing", OPTION_FLAG, \
		    .help = "Go on although an applied version has no file" \
	}

#define ROLLOUT \
	{ "dry-run", OPTION_FLAG, .help = "Run the files on a copy of each tenant" }, \
	    { "canary", OPTION_NUMBER, "N", \
		    .help = "Migrate N tenants first; stop if one fails" }, \
	    { "max-failures", OPTION_NUMBER, "N", .help = "Stop once N tenants have failed" }, \
	    { "timeout", OPTION_DURATION, "DURATION", \
		    .help = "For each statement (default 10m)" }, \
	{ \
		"accept-changed", OPTION_TEXT, "VERSION", \
		    "Let this file's new text stand for the one that some tenants ran", \
		    .repeats = true \
	}

const struct command migrate_commands[] = {
	{
	    .words = "migrate up",
	    .arguments = "TARGET DIR [NAME]...",
	    .summary = "Apply the pending migrations to many tenants",
	    .details =
		"Each file commits together with its row in the tenant's ledger, so a tenant "
		"that fails stays as it was before that file and affects no other. After any "
		"failure or interruption, run the same command again.\n\n"
		"DIR may be laid out for goose, dbmate, golang-migrate, sql-migrate, sqlx, Atlas, "
		"Flyway, Prisma, Diesel, Drizzle or wrangler. In a file, \"-- mg:timeout 2h\" sets "
		"the time of the next statement, and \"-- mg:no-transaction\" commits each statement "
		"on its own. \"-- mg:batch TABLE\" runs the next statement once for each range of "
		"that table's rowids, :first to :last, and lets other writes in between.",
	    .options = OPTIONS(SELECTION,
		{ "to", OPTION_TEXT, "VERSION", .help = "Stop after this version" }, ROLLOUT,
		{ "allow-out-of-order", OPTION_FLAG,
		    .help = "Apply a version older than one that is applied" },
		ALLOW_MISSING),
	    .examples = EXAMPLES("mgctl migrate up data migrations --all --dry-run",
		"mgctl migrate up data migrations --all --canary 5 --max-failures 20",
		"mgctl migrate up data migrations --tenant 'eu-*' --to 12"),
	    .run = run_up,
	},
	{
	    .words = "migrate down",
	    .arguments = "TARGET DIR [NAME]...",
	    .summary = "Undo the migrations after a version on many tenants",
	    .details =
		"Runs their down sections or down files, the newest first. If a tenant needs one "
		"that is missing, no tenant is touched. After any failure or interruption, run the "
		"same command again.",
	    .options = OPTIONS(SELECTION,
		{ "to", OPTION_TEXT, "VERSION", .help = "The last one to keep, or \"none\"" },
		ROLLOUT, ALLOW_MISSING, OPTION_YES),
	    .examples = EXAMPLES("mgctl migrate down data migrations --all --to 11 --dry-run",
		"mgctl migrate down data migrations --all --to 11 --canary 5"),
	    .run = run_down,
	},
	{
	    .words = "migrate status",
	    .arguments = "TARGET DIR [NAME]...",
	    .summary = "Count the tenants at each version, and show whose schema has drifted",
	    .options = OPTIONS(SELECTION),
	    .examples = EXAMPLES("mgctl migrate status data migrations --all"),
	    .run = run_status,
	},
	{
	    .words = "migrate baseline",
	    .arguments = "TARGET DIR [NAME]...",
	    .summary = "Adopt databases that were migrated by something else",
	    .details =
		"Records migrations as applied without running them: those up to --to, or "
		"else those that another tool's ledger in the tenant lists. Tenants that have "
		"a ledger of Mudguard's, or no tables, are left alone.",
	    .options = OPTIONS(SELECTION,
		{ "to", OPTION_TEXT, "VERSION", .help = "The last one applied, or \"none\"" },
		{ "from", OPTION_CHOICE,
		    "goose|dbmate|golang-migrate|sql-migrate|sqlx|atlas|flyway|prisma|diesel|drizzle|wrangler",
		    .help = "Whose ledger to read, if there are several" },
		{ "dry-run", OPTION_FLAG, .help = "Only say what would be adopted" },
		ALLOW_MISSING),
	    .examples = EXAMPLES("mgctl migrate baseline data migrations --all",
		"mgctl migrate baseline data migrations --tenant acme --to 12"),
	    .run = run_baseline,
	},
	{
	    .words = "migrate new",
	    .arguments = "DIR NAME",
	    .summary = "Make the next migration file, in the directory's own layout",
	    .examples = EXAMPLES("mgctl migrate new migrations add_invoices"),
	    .run = run_new,
	},
	{ 0 },
};
