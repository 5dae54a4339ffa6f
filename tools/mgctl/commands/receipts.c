/* mgctl receipts: what committed and when; checking and repairing the files that say so. */
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/api/id.h"
#include "protocol/text/moment.h"
#include "tools/mgctl/commands/areas.h"
#include "tools/mgctl/frame/display.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/frame/target.h"

#define DEFAULT_LIMIT 1000
#define PAGE_LIMIT 1000

static const char *const filters[] = { "tenant", "key", "since", "limit", NULL };

static void
add_filter(struct mg_buffer *query, const char *name, const char *value)
{
	if (value != NULL)
		mg_buffer_printf(query, "&%s=%s", name, path_escape(value).text);
}

/* The pages as one, oldest first, with "more" in place of "next". */
static json_t *
fetch_receipts(struct target *target, const char *query, size_t limit)
{
	json_auto_t *rows = must(json_array()), *page = NULL;
	const char *next = NULL;

	do {
		json_t *previous = page;

		page = target_request(target, "GET", NULL, "/admin/receipts?limit=%zu%s%s%s",
		    MIN(limit - json_array_size(rows), PAGE_LIMIT), query,
		    next != NULL ? "&before=" : "", next != NULL ? path_escape(next).text : "");
		json_decref(previous);
		json_array_extend(rows, json_object_get(page, "receipts"));
		next = json_string_value(json_object_get(page, "next"));
	} while (next != NULL && json_array_size(rows) < limit);
	if (page == NULL)
		return NULL;
	return must(json_pack("{s:o, s:O?, s:b, s:O?}", "receipts", rows_reversed(rows),
	    "unsettled", json_object_get(page, "unsettled"), "more", next != NULL,
	    "history_since_ms", json_object_get(page, "history_since_ms")));
}

static json_t *
note_on(const json_t *row)
{
	if (json_is_true(json_object_get(row, "undone")))
		return json_string("undone by a restore");
	if (json_is_true(json_object_get(row, "replayed")))
		return json_string("replay of an earlier write");
	return json_incref(json_object_get(row, "error"));
}

static void
print_receipts(json_t *answer)
{
	json_t *rows = json_object_get(answer, "receipts"), *row;
	const json_t *since = json_object_get(answer, "history_since_ms");
	size_t i;

	json_array_foreach(rows, i, row)
		json_object_set_new(row, "note", note_on(row));
	json_array_foreach(json_object_get(answer, "unsettled"), i, row) {
		json_object_set_new(row, "status", json_string("unsettled"));
		json_array_append(rows, row);
	}
	if (json_array_size(rows) == 0)
		print_line("no receipts found");
	else
		show_table(stdout,
		    FIELDS({ "TIME", "time_ms", FIELD_TIME },
			{ "QUERY ID", "query_id", FIELD_PLAIN },
			{ "TENANT", "tenant", FIELD_PLAIN }, { "OWNER", "owner", FIELD_PLAIN },
			{ "STATUS", "status", FIELD_PLAIN },
			{ "COMMITS", "committed_statements", FIELD_PLAIN },
			{ "ROWS", "rows_changed", FIELD_PLAIN },
			{ "EPOCH", "last_commit_epoch_text", FIELD_PLAIN },
			{ "NOTE", "note", FIELD_PLAIN }),
		    rows);
	if (json_is_true(json_object_get(answer, "more")))
		print_line("older receipts match too; raise --limit to see them");
	if (json_is_integer(since))
		print_line(
		    "the history goes back to %s", display_time(json_integer_value(since)).text);
	else
		print_line("no write has been recorded yet");
}

static int
list(const struct call *call)
{
	const char *id = call->args[1], *since = call_text(call, "since");
	MG_AUTO_BUFFER query = { 0 };
	struct target target;
	json_auto_t *answer = NULL;
	int64_t since_us = 0;

	if (id != NULL && !mg_id_parse(id, strlen(id), &(struct mg_id){ { 0 } }))
		return call_misuse(call, "\"%s\" is not a query id, which is 32 hex digits", id);
	if (since != NULL && !mg_moment_parse(since, &since_us))
		return call_misuse(call,
		    "--since takes an age such as 15m, or a time such as 2027-01-31 or "
		    "2027-01-31T14:30:00Z, not \"%s\"",
		    since);
	mg_buffer_printf(&query, "&since=%" PRId64, since_us / 1000);
	add_filter(&query, "id", id);
	add_filter(&query, "tenant", call_text(call, "tenant"));
	add_filter(&query, "key", call_text(call, "key"));
	must(query.failed ? NULL : query.data);
	if (target_open(&target, call->args[0], NULL, TARGET_EXISTING))
		answer = fetch_receipts(
		    &target, query.data, (size_t)call_number(call, "limit", DEFAULT_LIMIT));
	if (answer != NULL && call_has(call, "json"))
		show_json(answer);
	else if (answer != NULL)
		print_receipts(answer);
	return target_close(&target);
}

/* Only mgd knows the files, so it takes this process's place. */
static int
check(const struct call *call, const char *option)
{
	const char *data = call->args[0];
	char room[PATH_MAX];
	const char *mgd = mgc_find_mgd(room, sizeof room);

	if (mgc_is_url(data))
		return call_misuse(call, "--%s needs a data directory, not a URL", option);
	if (call->args[1] != NULL)
		return call_misuse(call, "--%s covers all receipts, so it takes no ID", option);
	for (const char *const *filter = filters; *filter != NULL; filter++)
		if (call_has(call, *filter))
			return call_misuse(call, "--%s does not go with --%s", *filter, option);
	execlp(mgd, mgd, data, call_has(call, "repair") ? "--repair-receipts" : "--verify-receipts",
	    call_has(call, "json") ? "--json" : NULL, (char *)NULL);
	return report_error("could not run %s: %s", mgd, strerror(errno));
}

static int
run_receipts(const struct call *call)
{
	if (call_has(call, "repair"))
		return check(call, "repair");
	return call_has(call, "verify") ? check(call, "verify") : list(call);
}

const struct command receipt_commands[] = {
	{
	    .words = "receipts",
	    .arguments = "TARGET [ID]",
	    .summary = "Show which writes committed, and when",
	    .details =
		"Lists the newest matching writes, oldest first, and says how far back the history "
		"goes. ROWS counts the rows that a write inserted, updated or deleted, also through "
		"triggers. It works with or without a running mgd. Reads have no receipts.\n\n"
		"--verify reads both receipt files, changes nothing, and exits with 1 if it finds "
		"damage. --repair needs mgd stopped; it drops the damage, keeps the old files, and "
		"says what was lost.",
	    .options = OPTIONS({ "tenant", OPTION_TEXT, "NAME", .help = "Only this tenant's writes",
				   .letter = 't' },
		{ "key", OPTION_TEXT, "KEY", .help = "Only writes with this idempotency key" },
		{ "since", OPTION_TEXT, "TIME",
		    .help = "From this age (15m) or UTC time (2027-01-31T14:30) on" },
		{ "limit", OPTION_NUMBER, "N", .help = "At most this many (default 1000)" },
		{ "verify", OPTION_FLAG, .help = "Check the receipt files" },
		{ "repair", OPTION_FLAG, .help = "Drop damaged records" }, OPTION_JSON),
	    .examples = EXAMPLES("mgctl receipts ./data --tenant acme --since 15m",
		"mgctl receipts ./data --key order-1042", "mgctl receipts ./data --verify"),
	    .run = run_receipts,
	},
	{ 0 },
};
