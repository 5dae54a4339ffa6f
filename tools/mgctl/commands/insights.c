/* mgctl insights and mgctl usage: what tenants' SQL costs, by statement and by hour. */
#include <inttypes.h>
#include <string.h>

#include "protocol/text/moment.h"
#include "tools/mgctl/commands/areas.h"
#include "tools/mgctl/frame/display.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/frame/target.h"

#define SHOWN_STATEMENTS 10
#define USAGE_PAGE 10000

/* Arguments may follow. */
static void
add_path(struct mg_buffer *path, const char *route, const struct call *call)
{
	const char *tenant = call_text(call, "tenant");

	mg_buffer_printf(path, "%s?", route);
	if (tenant != NULL)
		mg_buffer_printf(path, "tenant=%s", path_escape(tenant).text);
	must(path->data);
}

static void
add_argument(struct mg_buffer *path, const char *name, int64_t value)
{
	mg_buffer_printf(
	    path, "%s%s=%" PRId64, path->data[path->length - 1] == '?' ? "" : "&", name, value);
}

/* A statement's times are often far below a millisecond. */
static struct mg_unit_text
time_of(const json_t *row, const char *key)
{
	double ms = json_number_value(json_object_get(row, key));
	struct mg_unit_text text = display_duration((int64_t)(ms + 0.5));

	if (ms < 10)
		snprintf(text.text, sizeof text.text, "%.2fms", ms);
	return text;
}

static struct mg_unit_text
count_of(const json_t *row, const char *key)
{
	return display_count(member_number(row, key));
}

static void
print_calls(const json_t *row)
{
	static const char *const parts[][2] = { { "running", "running" },
		{ "stopped", "timed out or killed" } };
	json_int_t failed = member_number(row, "errors") - member_number(row, "stopped");
	MG_AUTO_BUFFER line = { 0 };

	mg_buffer_puts(&line, count_of(row, "calls").text);
	for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
		if (member_number(row, parts[i][0]) > 0)
			mg_buffer_printf(
			    &line, ", %s %s", count_of(row, parts[i][0]).text, parts[i][1]);
	if (failed > 0)
		mg_buffer_printf(&line, ", %s failed", display_count(failed).text);
	print_line("  calls  %s", (char *)must(line.data));
}

static void
print_statement(const json_t *row)
{
	const char *sql = member_text(row, "sql"), *label = "plan";
	const json_t *index;
	size_t i;

	print_line("%s", *sql != '\0' ? sql : "(its text is not known)");
	print_line("  of     tenant %s, fingerprint %s", member_text(row, "tenant"),
	    member_text(row, "fingerprint"));
	print_calls(row);
	print_line("  time   %s in all, %s each, %s at most", time_of(row, "total_ms").text,
	    time_of(row, "mean_ms").text, time_of(row, "max_ms").text);
	if (json_number_value(json_object_get(row, "turn_wait_ms")) * 10 >
	    json_number_value(json_object_get(row, "total_ms")))
		print_line("         %s of that waiting for the write turn",
		    time_of(row, "turn_wait_ms").text);
	print_line("  rows   %s read, %s written, %s returned", count_of(row, "rows_read").text,
	    count_of(row, "rows_written").text, count_of(row, "rows_returned").text);
	for (const char *step = member_text(row, "plan"); *step != '\0'; label = "") {
		int length = (int)strcspn(step, "\n");

		print_line("  %-6s %.*s", label, length, step);
		step += length + (step[length] != '\0');
	}
	if (json_is_true(json_object_get(row, "plan_outdated")))
		print_line("         (from before the last change of schema)");
	json_array_foreach(json_object_get(row, "suggested_indexes"), i, index)
		print_line("  %-6s %s", i == 0 ? "advice" : "",
		    json_is_string(index) ? json_string_value(index) : "");
}

static void
show_insights(const struct call *call, const json_t *answer)
{
	const json_t *row;
	size_t i;

	if (call_has(call, "json")) {
		show_json(answer);
		return;
	}
	json_array_foreach(answer, i, row) {
		if (i > 0)
			putchar('\n');
		print_statement(row);
	}
	if (call_has(call, "reset"))
		print_line("The insights were reset");
	else if (json_array_size(answer) == 0)
		print_line("no statement has run since mgd started, or since the last reset");
}

static int
run_insights(const struct call *call)
{
	bool reset = call_has(call, "reset");
	MG_AUTO_BUFFER path = { 0 };
	json_auto_t *answer = NULL;
	struct target target;

	if (reset && (call_has(call, "sort") || call_has(call, "limit")))
		return call_misuse(
		    call, "--reset shows nothing, so it takes neither --sort nor --limit");
	add_path(&path, "/admin/insights", call);
	if (!reset && (call_has(call, "limit") || !call_has(call, "json")))
		add_argument(&path, "limit", call_number(call, "limit", SHOWN_STATEMENTS));
	if (call_has(call, "sort"))
		mg_buffer_printf(&path, "%ssort=%s", path.data[path.length - 1] == '?' ? "" : "&",
		    call_text(call, "sort"));
	if (target_open(&target, call->args[0], NULL, TARGET_EXISTING) &&
	    (answer = target_request(&target, reset ? "DELETE" : "GET", NULL, "%s", path.data)))
		show_insights(call, answer);
	return target_close(&target);
}

/* Each page after the first begins behind the last row of the one before. */
static json_t *
fetch_usage(struct target *target, const char *path, int64_t since_ms)
{
	json_auto_t *rows = must(json_array());
	const char *after = "";
	size_t got;

	do {
		json_auto_t *page = target_request(target, "GET", NULL, "%s&since=%" PRId64 "%s%s",
		    path, since_ms, *after != '\0' ? "&after=" : "", path_escape(after).text);
		const json_t *last;

		if (page == NULL)
			return NULL;
		got = json_array_size(page);
		json_array_extend(rows, page);
		last = json_array_get(rows, json_array_size(rows) - 1);
		since_ms = member_number(last, "hour_ms");
		after = member_text(last, "tenant_id");
	} while (got == USAGE_PAGE);
	rows_sort(rows, "tenant", false);
	rows_sort(rows, "hour_ms", false);
	return json_incref(rows);
}

static void
show_usage(const struct call *call, json_t *rows)
{
	json_t *row;
	size_t i;

	json_array_foreach(call_has(call, "json") ? NULL : rows, i, row)
		json_object_set_new(row, "cpu_ms",
		    json_integer(
			(json_int_t)(json_number_value(json_object_get(row, "cpu_ms")) + 0.5)));
	show_list(call,
	    FIELDS({ "HOUR", "hour", FIELD_PLAIN }, { "TENANT", "tenant", FIELD_PLAIN },
		{ "QUERIES", "queries", FIELD_PLAIN }, { "ROWS READ", "rows_read", FIELD_PLAIN },
		{ "ROWS WRITTEN", "rows_written", FIELD_PLAIN },
		{ "CPU", "cpu_ms", FIELD_DURATION }, { "SIZE", "size_bytes", FIELD_SIZE }),
	    rows);
	if (json_array_size(rows) == 0 && call_has(call, "tenant") && !call_has(call, "json"))
		report_note(
		    "no tenant named \"%s\" used anything in that time", call_text(call, "tenant"));
}

/* Leaves *unix_ms alone if the option is absent. */
static bool
read_moment(const struct call *call, const char *option, int64_t *unix_ms)
{
	const char *text = call_text(call, option);
	int64_t unix_us;

	if (text == NULL)
		return true;
	if (mg_moment_parse(text, &unix_us)) {
		*unix_ms = unix_us > 0 ? unix_us / 1000 : 0;
		return true;
	}
	call_misuse(call,
	    "--%s takes an age such as 24h, or a time such as 2027-01-31 or 2027-01-31T14:00:00Z, "
	    "not \"%s\"",
	    option, text);
	return false;
}

static int
run_usage(const struct call *call)
{
	int64_t since_ms = 0, until_ms = INT64_MAX;
	MG_AUTO_BUFFER path = { 0 };
	json_auto_t *rows = NULL;
	struct target target;

	if (!read_moment(call, "since", &since_ms) || !read_moment(call, "until", &until_ms))
		return EXIT_USAGE;
	add_path(&path, "/admin/usage", call);
	add_argument(&path, "until", until_ms);
	add_argument(&path, "limit", USAGE_PAGE);
	if (target_open(&target, call->args[0], NULL, TARGET_EXISTING) &&
	    (rows = fetch_usage(&target, path.data, since_ms)) != NULL)
		show_usage(call, rows);
	return target_close(&target);
}

const struct command insight_commands[] = {
	{
	    .words = "insights",
	    .arguments = "TARGET",
	    .summary = "Show the costliest statements, and the indexes that they lack",
	    .details =
		"Lists statements since mgd started, without their values, with their calls, times, "
		"rows and plan. Those that timed out, were killed or still run count too. Where an "
		"index would avoid a full scan, it prints the CREATE INDEX. It needs an admin.",
	    .options = OPTIONS({ "tenant", OPTION_TEXT, "T",
				   .help = "Only this tenant's statements", .letter = 't' },
		{ "sort", OPTION_CHOICE, "total|mean|max|calls|read|written",
		    .help =
			"By time in all (the default), per call or at most; by calls; by rows" },
		{ "limit", OPTION_NUMBER, "N",
		    .help = "At most this many (default 10, and 256 with --json)" },
		{ "reset", OPTION_FLAG, .help = "Forget them, and count from now" }, OPTION_JSON),
	    .examples = EXAMPLES(
		"mgctl insights ./data --tenant acme", "mgctl insights ./data --sort read --json"),
	    .run = run_insights,
	},
	{
	    .words = "usage",
	    .arguments = "TARGET",
	    .summary = "Show what each tenant used, hour by hour",
	    .details =
		"Lists queries, rows read and written, CPU time and size, for each UTC hour in which "
		"a tenant used any. Dropped tenants are included. The figures survive restarts and "
		"moves, and are kept for usage_retention.",
	    .options = OPTIONS(
		{ "tenant", OPTION_TEXT, "T", .help = "Only this tenant's usage", .letter = 't' },
		{ "since", OPTION_TEXT, "WHEN",
		    .help = "From the hour of this age (24h) or UTC time (2027-01-01) on" },
		{ "until", OPTION_TEXT, "WHEN", .help = "Only hours that begin before this" },
		OPTION_JSON),
	    .examples = EXAMPLES("mgctl usage ./data --tenant acme --since 24h",
		"mgctl usage ./data --since 2027-01-01 --until 2027-02-01 --json"),
	    .run = run_usage,
	},
	{ 0 },
};
