/* The tenant commands: their table, and those that are one call. */
#include "protocol/api/json.h"
#include "tools/mgctl/commands/areas.h"
#include "tools/mgctl/commands/migrate/migrate.h"
#include "tools/mgctl/commands/tenants/tenants.h"
#include "tools/mgctl/frame/bulk.h"
#include "tools/mgctl/frame/display.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/frame/terminal.h"

static struct route
route_of(const struct call *call, const char *action)
{
	return admin_route("/admin/tenants/", call->args[1], action);
}

static int
run_list(const struct call *call)
{
	const char *sort = call_has(call, "sort") ? call_text(call, "sort") : "name";

	return admin_list(call,
	    admin_route("/admin/tenants?elsewhere=true&expiring=true&sort=", sort, "").text,
	    FIELDS({ "NAME", "name", FIELD_PLAIN }, { "STATE", "state", FIELD_PLAIN },
		{ "SIZE", "size_bytes", FIELD_SIZE }, { "RUNNING", "running", FIELD_PLAIN },
		{ "QUEUED", "queued", FIELD_PLAIN }, { "QUERIES", "usage.queries", FIELD_PLAIN },
		{ "ERRORS", "usage.errors", FIELD_PLAIN },
		{ "CPU", "usage.cpu_ms", FIELD_DURATION }, BUDGET_FIELDS,
		{ "EXPIRES", "expires_at_ms", FIELD_TIME }));
}

/* A command that changes no data. say() returns its exit code. */
static int
ask(const struct call *call, const char *method, const char *action,
    int (*say)(const struct call *, const json_t *))
{
	struct mgc_outcome outcome;
	struct target target;
	json_auto_t *answer = NULL;

	if (!target_open(&target, call->args[0], NULL, TARGET_EXISTING))
		return target_close(&target);
	answer = admin_try(&target, &(struct admin_call){ .method = method }, &outcome, "%s",
	    route_of(call, action).text);
	if (answer == NULL)
		admin_report(&target, &outcome, false);
	else
		target.exit_code = say(call, answer);
	return target_close(&target);
}

static int
say_shown(const struct call *call, const json_t *tenant)
{
	show_object(call, tenant);
	return EXIT_OK;
}

static int
run_show(const struct call *call)
{
	return ask(call, "GET", "", say_shown);
}

static void
say_settings(const struct call *call, const json_t *answer)
{
	json_t *own = json_object_get(answer, "overrides"), *value;
	const char *key;

	print_line("Tenant %s has %s", call->args[1],
	    json_object_size(own) > 0 ? "these settings of its own:" : "no settings of its own");
	json_object_foreach(own, key, value)
		print_line("  %s=%s", key, member_text(json_object_get(answer, "settings"), key));
}

static int
run_set(const struct call *call)
{
	size_t cursor = 0;
	json_auto_t *settings = NULL;
	const char *key;
	int code;

	if (call->nargs < 3 && !call_has(call, "unset"))
		return call_misuse(call, "give KEY=VALUE, or --unset KEY");
	if ((code = tenant_settings(call, 2, &settings)) != EXIT_OK)
		return code;
	while ((key = call_next(call, "unset", &cursor)) != NULL) {
		if (json_object_get(settings, key) != NULL ||
		    json_object_set_new(settings, key, json_null()) == -1)
			return call_misuse(call, "\"%s\" is given twice, or is not text", key);
	}
	return admin_change(call, "PATCH", route_of(call, "").text,
	    must(json_pack("{s:O}", "settings", settings)), say_settings);
}

static void
say_state(const struct call *call, const json_t *answer)
{
	print_line("Tenant %s is %s", call->args[1], member_text(answer, "state"));
}

static int
run_suspend(const struct call *call)
{
	return admin_change(call, "POST", route_of(call, "/suspend").text, NULL, say_state);
}

static int
run_resume(const struct call *call)
{
	return admin_change(call, "POST", route_of(call, "/resume").text, NULL, say_state);
}

static void
say_dropped(const struct call *call, const json_t *answer)
{
	print_line("Dropped tenant %s", call->args[1]);
	tenant_say_kept(call, answer);
}

static int
run_drop(const struct call *call)
{
	int code = confirm(call, "Drop tenant %s, with its data and credentials?", call->args[1]);

	return code != EXIT_OK
	    ? code
	    : admin_change(call, "DELETE", route_of(call, "").text, NULL, say_dropped);
}

static int
say_vacuumed(const struct call *call, const json_t *answer)
{
	if (call_has(call, "json"))
		show_json(answer);
	else
		print_line("Vacuumed tenant %s from %s to %s", call->args[1],
		    display_size(member_number(answer, "before_bytes")).text,
		    display_size(member_number(answer, "after_bytes")).text);
	return EXIT_OK;
}

static int
run_vacuum(const struct call *call)
{
	return ask(call, "POST", "/vacuum", say_vacuumed);
}

void
tenant_warn(const char *name, const json_t *answer)
{
	const json_t *warning;
	size_t i;

	json_array_foreach(json_object_get(answer, "warnings"), i, warning)
		if (json_is_string(warning))
			report_note("warning: tenant %s: %s", name, json_string_value(warning));
}

static int
say_checked(const struct call *call, const json_t *answer)
{
	json_int_t orphans = member_number(answer, "foreign_key_violations");
	bool ok = json_is_true(json_object_get(answer, "ok"));
	const json_t *problem;
	size_t i;

	if (call_has(call, "json")) {
		show_json(answer);
	} else {
		json_array_foreach(json_object_get(answer, "problems"), i, problem)
			print_line("%s", json_is_string(problem) ? json_string_value(problem) : "");
		if (ok)
			print_line("ok");
	}
	tenant_warn(call->args[1], answer);
	if (orphans > 0)
		report_note("rows without the parent that a foreign key names: %lld%s", orphans,
		    ok ? " (foreign_keys is off)" : "");
	return ok ? EXIT_OK : report_error("tenant %s failed its check", call->args[1]);
}

static int
run_check(const struct call *call)
{
	return ask(call, "POST", "/check", say_checked);
}

#define OPTIONS_MOMENT \
	{ "at", OPTION_TEXT, "WHEN", .help = "An age (20m), a UTC time, or a commit's epoch" }, \
	{ \
		"before", OPTION_TEXT, "QUERY_ID", .help = "Just before that query's first commit" \
	}

const struct command tenant_commands[] = {
	{
	    .words = "tenant create",
	    .arguments = "TARGET [NAME] [KEY=VALUE]...",
	    .summary = "Create a tenant, with any settings of its own",
	    .details =
		"A name is " MG_TENANT_NAME_RULE ". With --names, tenants that exist are skipped.",
	    .options =
		OPTIONS({ "names", OPTION_TEXT, "FILE",
			    .help = "In place of NAME: one for each line; - is standard input" },
		    { "migrations", OPTION_TEXT, "DIR",
			.help = "Start it at the latest version of these migrations" },
		    OPTION_PLACEHOLDER, OPTION_JSON),
	    .examples = EXAMPLES("mgctl tenant create ./data acme max_db_size=1GiB",
		"seq -f 'shop-%g' 5000 | mgctl tenant create ./data --names -"),
	    .run = tenant_create,
	},
	{
	    .words = "tenant list",
	    .arguments = "TARGET",
	    .summary = "List tenants, with their size, load and use of their budgets",
	    .details =
		"Load is the queries running or queued now, then the CPU time since mgd started.",
	    .options = OPTIONS({ "sort", OPTION_CHOICE, "name|size|load|memory|disk",
				   .help = "The order; name if not given" },
		OPTION_JSON),
	    .examples = EXAMPLES("mgctl tenant list ./data --sort size"),
	    .run = run_list,
	},
	{
	    .words = "tenant show",
	    .arguments = "TARGET NAME",
	    .summary = "Show a tenant's settings, usage and bytes on disk",
	    .options = OPTIONS(OPTION_JSON),
	    .examples = EXAMPLES("mgctl tenant show ./data acme"),
	    .run = run_show,
	},
	{
	    .words = "tenant set",
	    .arguments = "TARGET NAME [KEY=VALUE]...",
	    .summary = "Change a tenant's own settings",
	    .details = "Queries that start afterwards get them. tenant show lists the keys.",
	    .options = OPTIONS({ "unset", OPTION_TEXT, "KEY",
				   .help = "Go back to the server's value", .repeats = true },
		OPTION_JSON),
	    .examples = EXAMPLES("mgctl tenant set ./data acme max_timeout=5s --unset max_db_size"),
	    .run = run_set,
	},
	{
	    .words = "tenant suspend",
	    .arguments = "TARGET NAME",
	    .summary = "End a tenant's queries and sessions, and refuse new ones",
	    .options = OPTIONS(OPTION_JSON),
	    .examples = EXAMPLES("mgctl tenant suspend ./data acme"),
	    .run = run_suspend,
	},
	{
	    .words = "tenant resume",
	    .arguments = "TARGET NAME",
	    .summary = "Let a suspended tenant run queries again",
	    .options = OPTIONS(OPTION_JSON),
	    .examples = EXAMPLES("mgctl tenant resume ./data acme"),
	    .run = run_resume,
	},
	{
	    .words = "tenant drop",
	    .arguments = "TARGET NAME",
	    .summary = "Drop a tenant and its credentials",
	    .details = "Its database is kept for a day, and tenant import can bring it back.",
	    .options = OPTIONS(OPTION_YES, OPTION_JSON),
	    .examples = EXAMPLES("mgctl tenant drop ./data acme --yes"),
	    .run = run_drop,
	},
	{
	    .words = "tenant import",
	    .arguments = "TARGET [NAME] [FILE] [KEY=VALUE]...",
	    .summary = "Make a tenant from a copy of a SQLite file",
	    .details =
		"The file is left as it is, and may be in use. It is copied to $TMPDIR on its way. "
		"No tenant is ever overwritten. If the file has foreign keys, say whether they "
		"were enforced, with foreign_keys=on or foreign_keys=off. "
		"With --dir, each database in the folder becomes the tenant of its name; "
		"run it again to resume.",
	    .options = OPTIONS({ "dir", OPTION_TEXT, "DIR",
				   .help = "In place of NAME and FILE: every database in it" },
		OPTION_BULK_JOBS, OPTION_JSON),
	    .examples = EXAMPLES("mgctl tenant import ./data acme acme.db foreign_keys=off",
		"mgctl tenant import ./data --dir ./customers foreign_keys=on"),
	    .run = tenant_import,
	},
	{
	    .words = "tenant backup",
	    .arguments = "TARGET [NAME] [FILE]",
	    .summary = "Copy a tenant's database as of one moment, while it runs",
	    .details =
		"FILE may be - for standard output. With --all, give a folder in place of NAME "
		"and FILE: each tenant goes to NAME.sqlite there, replacing an earlier run's. "
		"A run that was cut short resumes.",
	    .options = OPTIONS({ "all", OPTION_FLAG, .help = "Every tenant, into a folder" },
		OPTION_BULK_JOBS, { "force", OPTION_FLAG, .help = "Replace FILE if it exists" },
		OPTION_JSON),
	    .examples = EXAMPLES("mgctl tenant backup ./data acme acme.sqlite",
		"mgctl tenant backup ./data --all ./backups"),
	    .run = tenant_backup,
	},
	{
	    .words = "tenant restore",
	    .arguments = "TARGET NAME [FILE]",
	    .summary = "Take a tenant back to an earlier moment, or to a backup",
	    .details =
		"Give FILE, --at or --before. The commit of an epoch is included. The tenant's running "
		"queries and sessions end; its settings and credentials stay. It prints the --at that "
		"undoes the restore.",
	    .options = OPTIONS(OPTIONS_MOMENT, OPTION_YES, OPTION_JSON),
	    .examples = EXAMPLES("mgctl tenant restore ./data acme --at 20m",
		"mgctl tenant restore ./data acme acme.sqlite --yes"),
	    .run = tenant_restore,
	},
	{
	    .words = "tenant clone",
	    .arguments = "TARGET NAME NEW",
	    .summary = "Make a new tenant from one, as it is or as it was",
	    .details =
		"The clone gets the tenant's data and settings, and none of its credentials. One that "
		"expires is left out of --all and of patterns. A tenant's own admin gets a token for "
		"the clone, which counts against the tenant's budgets.",
	    .options = OPTIONS(OPTIONS_MOMENT,
		{ "expires", OPTION_DURATION, "DURATION", .help = "Drop it after this long" },
		OPTION_JSON),
	    .examples = EXAMPLES("mgctl tenant clone ./data acme acme-then --at 20m --expires 1h"),
	    .run = tenant_clone,
	},
	{
	    .words = "tenant move",
	    .arguments = "TARGET NAME TO",
	    .summary = "Hand a tenant to another node",
	    .details =
		"Its settings, credentials, idempotency keys and receipts go with it. It refuses SQL "
		"while its database is copied, by way of $TMPDIR. If TO is a URL, $MG_TO_TOKEN holds "
		"that node's admin token. At most one node ever takes writes. If the move is "
		"interrupted, run the same command again to finish it.",
	    .options =
		OPTIONS({ "abort", OPTION_FLAG, .help = "Call off a move that is unfinished" },
		    OPTION_JSON),
	    .examples = EXAMPLES("mgctl tenant move ./data acme https://db2.example.com:8453"),
	    .run = tenant_move,
	},
	{
	    .words = "tenant vacuum",
	    .arguments = "TARGET NAME",
	    .summary = "Give a tenant's free pages back to the disk",
	    .details = "Reads go on meanwhile, and writes wait.",
	    .options = OPTIONS(OPTION_JSON),
	    .examples = EXAMPLES("mgctl tenant vacuum ./data acme"),
	    .run = run_vacuum,
	},
	{
	    .words = "tenant check",
	    .arguments = "TARGET NAME",
	    .summary = "Check a tenant's database for damage and broken foreign keys",
	    .options = OPTIONS(OPTION_JSON),
	    .examples = EXAMPLES("mgctl tenant check ./data acme"),
	    .run = run_check,
	},
	{ 0 },
};
