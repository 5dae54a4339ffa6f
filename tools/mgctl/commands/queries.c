/* Commands that watch and stop queries. */
#include <unistd.h>

#include "protocol/api/json.h"
#include "protocol/count.h"
#include "tools/mgctl/commands/areas.h"
#include "tools/mgctl/frame/outcome.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/frame/terminal.h"
#include "tools/mgctl/live/kill.h"
#include "tools/mgctl/live/sessions.h"
#include "tools/mgctl/live/top.h"

#define TOP_INTERVAL_MS 500
#define HTTP_CONFLICT 409

#define OPTION_ONLY_TENANT \
	{ \
		"tenant", OPTION_TEXT, "T", .help = "Only this tenant's queries", .letter = 't' \
	}
#define OPTION_QUERY_TENANT \
	{ \
		"tenant", OPTION_TEXT, "T", .help = "The tenant of the query", .letter = 't' \
	}
#define OPTION_ALL \
	{ \
		"all", OPTION_FLAG, .help = "mgd's own work too, such as checkpoints", \
				    .letter = 'a' \
	}

static struct selection
selection_of(const struct call *call)
{
	return (struct selection){ .tenant = call_text(call, "tenant"),
		.id_part = call->args[1],
		.internal = call_has(call, "all") };
}

static int
run_ps(const struct call *call)
{
	struct selection selection = selection_of(call);
	struct source source;
	json_auto_t *rows = NULL;

	if (source_open(&source, call->args[0]))
		rows = source_select(&source, &selection);
	for (size_t i = 0; !call_has(call, "json") && i < json_array_size(rows); i++)
		row_show_turn(json_array_get(rows, i));
	if (rows != NULL)
		show_list(call,
		    FIELDS({ "ID", "query_id", FIELD_PLAIN }, { "TENANT", "tenant", FIELD_PLAIN },
			{ "PID", "pid", FIELD_PLAIN }, { "STATE", "state", FIELD_PLAIN },
			{ "AGE", "elapsed_ms", FIELD_DURATION },
			{ "LEFT", "deadline_ms_remaining", FIELD_DURATION },
			{ "OP", "operation", FIELD_PLAIN },
			{ "FINGERPRINT", "fingerprint", FIELD_PLAIN },
			{ "TURN", "shown_turn", FIELD_PLAIN }),
		    rows);
	return source_close(&source);
}

static int
run_top(const struct call *call)
{
	struct top_options options = { .selection = selection_of(call),
		.order = (size_t)call_number(call, "sort", 0),
		.interval_ms = call_number(call, "interval", TOP_INTERVAL_MS) };
	struct source source;

	if (options.interval_ms == 0)
		return call_misuse(call, "--interval must be above 0");
	if (call_has(call, "json") || !isatty(STDIN_FILENO) || !terminal_capable(stdout))
		return run_ps(call);
	if (source_open(&source, call->args[0]))
		source.target.exit_code = top_run(&source, &options);
	return source_close(&source);
}

/* Without a tenant, the server would otherwise prefer the default tenant's query. */
static json_t *
ask_status(struct mgc_db *db, const char *id, int64_t timeout_ms, struct mgc_outcome *outcome)
{
	char path[sizeof "/queries/?unique=true" + MGC_ID_SIZE];

	snprintf(path, sizeof path, "/queries/%s?unique=true", id);
	return target_ask(
	    db, &(struct mgc_call){ .path = path, .timeout_ms = timeout_ms }, outcome);
}

/* Whether the server refused to choose among tenants. If so this says that, and names them if the
 * credential may list tenants. */
static bool
report_ambiguous(struct mgc_db *server, const char *id, const struct mgc_outcome *refusal)
{
	const struct mgc_call list = { .path = "/admin/tenants?expiring=true",
		.timeout_ms = SOURCE_PATIENCE_MS };
	struct mgc_outcome outcome;
	json_t *tenants, *tenant;
	size_t i;

	if (refusal->http_status != HTTP_CONFLICT)
		return false;
	report_note("several tenants have a query %s; choose one with --tenant", id);
	tenants = target_ask(server, &list, &outcome);
	json_array_foreach(tenants, i, tenant) {
		struct mgc_db *db = mgc_tenant(server, member_text(tenant, "name"), &outcome);
		json_t *body = db != NULL ? ask_status(db, id, SOURCE_PATIENCE_MS, &outcome) : NULL;

		if (outcome.kind == MGC_OK)
			report_note("  %s of tenant %s: %s", id, member_text(tenant, "name"),
			    member_text(body, "status"));
		json_decref(body);
		mgc_free(db);
		if (outcome.kind == MGC_TRANSPORT)
			break;
	}
	json_decref(tenants);
	return true;
}

/* Returns the status body, waiting a moment for a commit to settle. A failure is said and left in
 * the target; the not-found body is then returned, or NULL. */
static json_t *
fetch_status(struct target *target, const char *id)
{
	int64_t until_ns = mg_now_ns() + OUTCOME_SETTLE_NS;
	struct mgc_outcome outcome;
	json_t *body = NULL;

	do {
		json_decref(body);
		body = ask_status(target->db, id, SOURCE_PATIENCE_MS, &outcome);
	} while (
	    strcmp(member_text(body, "state"), "commit_critical") == 0 && outcome_pause(until_ns));
	if (outcome.kind == MGC_OK)
		return body;
	if (strcmp(member_text(body, "server_state"), "not_found") != 0) {
		if (report_ambiguous(target->db, id, &outcome))
			target->exit_code = EXIT_FAILED;
		else
			target_fail(target, &outcome);
		json_decref(body);
		return NULL;
	}
	target->exit_code = report_error("the server knows no query %s", id);
	return body;
}

/* People need not read what the body repeats for the sake of programs. */
static void
show_status(const struct call *call, json_t *body)
{
	static const char *const repeats[] = { "outcome", "terminal_state", "server_state",
		"last_commit_epoch_text" };
	json_t *epoch = json_object_get(body, "last_commit_epoch_text");

	if (!call_has(call, "json")) {
		json_object_set(body, "last_commit_epoch", epoch);
		for (size_t i = 0; i < MG_COUNT(repeats); i++)
			json_object_del(body, repeats[i]);
	}
	show_object(call, body);
}

static int
run_status(const struct call *call)
{
	const struct mgc_call server = { .path = "/admin/status",
		.timeout_ms = SOURCE_PATIENCE_MS };
	char id[MGC_ID_SIZE] = "";
	struct target target;
	json_auto_t *body = NULL;

	if (call->nargs > 1 && !mgc_id_parse(call->args[1], id))
		return call_misuse(call, "a query id is 32 hex digits, not \"%s\"", call->args[1]);
	if (call->nargs == 1 && call_has(call, "tenant"))
		return call_misuse(call, "--tenant goes with a query id");
	if (target_open(&target, call->args[0], call_text(call, "tenant"), TARGET_EXISTING))
		body = *id != '\0' ? fetch_status(&target, id) : target_call(&target, &server);
	if (body != NULL && (target.exit_code == EXIT_OK || call_has(call, "json")))
		show_status(call, body);
	return target_close(&target);
}

static int
check_id_part(const struct call *call)
{
	const char *part = call->args[1];
	size_t digits = strspn(part, "0123456789abcdefABCDEF");

	if (digits > 0 && digits < MGC_ID_SIZE && part[digits] == '\0')
		return EXIT_OK;
	return call_misuse(
	    call, "a query id is 32 hex digits, or the first or last of them, not \"%s\"", part);
}

/* Only a whole id can be looked up once its query has ended. */
static bool
whole_id(const struct call *call, char id[MGC_ID_SIZE])
{
	if (mgc_id_parse(call->args[1], id))
		return true;
	report_note("no live query has an id that starts or ends with \"%s\"", call->args[1]);
	return false;
}

/* The rows are the listing's, which hold it alone. Its text is not in shared memory. */
static json_t *
describe_fully(struct source *source, const struct live_query *seen, json_t *rows)
{
	json_auto_t *answer = source_ask(source, SOURCE_QUERIES, SOURCE_SILENCE_MS);
	json_t *fields = live_query_describe(seen, true);

	rows_add_sql(rows, answer);
	json_object_update_missing(fields, json_array_get(rows, 0));
	return fields;
}

static int
run_inspect(const struct call *call)
{
	struct selection selection = selection_of(call);
	int code = check_id_part(call);
	char id[MGC_ID_SIZE];
	struct live_query seen;
	struct source source;
	json_auto_t *rows = NULL, *fields = NULL;

	if (code != EXIT_OK)
		return code;
	selection.internal = selection.sql = true;
	if (!source_open(&source, call->args[0]) || !(rows = source_select(&source, &selection)))
		return source_close(&source);
	if (source_find(&source, json_array_get(rows, 0), &seen))
		fields = describe_fully(&source, &seen, rows);
	else if (source.asked)
		fields = json_incref(json_array_get(rows, 0));
	if (fields != NULL)
		show_object(call, fields);
	else
		code = whole_id(call, id) ? run_status(call) : EXIT_FAILED;
	source_close(&source);
	return code;
}

/* Cancelling an id that the server does not know would be taken as a cancel in advance, and its
 * status would then read "cancelled". So one that is not listed is first asked about. */
static bool
add_unlisted(const struct call *call, json_t *rows)
{
	const char *tenant = call_text(call, "tenant");
	char id[MGC_ID_SIZE];
	struct target target;
	json_t *body = NULL;

	if (!whole_id(call, id))
		return false;
	if (target_open(&target, call->args[0], tenant, TARGET_RUNNING))
		body = fetch_status(&target, id);
	if (body != NULL)
		json_array_append_new(
		    rows, json_pack("{ss ss?}", "query_id", id, "tenant", tenant));
	json_decref(body);
	return target_close(&target) == EXIT_OK;
}

/* The one live query with a whole id may not be the one that is meant: another tenant's may have
 * just ended. Only mgd knows that, and its silence must not keep a query from being killed. */
static bool
ended_elsewhere(const struct call *call)
{
	struct mgc_options options = target_options(call->args[0], NULL, TARGET_RUNNING);
	struct mgc_outcome outcome;
	char id[MGC_ID_SIZE];
	struct mgc_db *server;
	bool ambiguous;

	if (call_has(call, "tenant") || !mgc_id_parse(call->args[1], id) ||
	    (server = mgc_open(call->args[0], &options, &outcome)) == NULL)
		return false;
	json_decref(ask_status(server, id, SOURCE_SILENCE_MS, &outcome));
	ambiguous = report_ambiguous(server, id, &outcome);
	mgc_free(server);
	return ambiguous;
}

/* A transaction that was just between two requests, or between being listed and being stopped,
 * must not outlive the rest of its tenant's work. */
static void
kill_rest(const struct call *call, struct source *source, int64_t began_ns, json_t *results)
{
	struct selection selection = selection_of(call);
	json_auto_t *rows = NULL, *more = NULL;

	if (json_is_false(json_object_get(json_array_get(results, 0), "mgd_answered")))
		return;
	rows = sessions_to_kill(source, &selection, (mg_now_ns() - began_ns) / MG_NS_PER_MS);
	more = kill_queries(source, rows);
	json_array_extend(results, more);
}

static void
kill_and_show(const struct call *call, struct source *source, const json_t *rows)
{
	int64_t began_ns = mg_now_ns();
	json_auto_t *results = kill_queries(source, rows);
	const json_t *result;
	size_t i;

	if (call->args[1] == NULL)
		kill_rest(call, source, began_ns, results);
	if (call_has(call, "json")) {
		show_json(results);
		return;
	}
	json_array_foreach(results, i, result)
		print_line(
		    "%s %s", member_text(result, "query_id"), member_text(result, "summary"));
	if (json_array_size(results) == 0)
		print_line("tenant %s has no live queries", call_text(call, "tenant"));
}

/* An id that no live query has may be a busy session's, or that of a query that has ended. */
static bool
complete_choice(const struct call *call, struct source *source, json_t *rows)
{
	struct selection selection = selection_of(call);
	json_auto_t *sessions = NULL;

	if (json_array_size(rows) > 0)
		return row_is_idle(json_array_get(rows, 0)) || !ended_elsewhere(call);
	sessions = sessions_to_kill(source, &selection, -1);
	return json_array_size(sessions) == 1 ? json_array_extend(rows, sessions) == 0
					      : add_unlisted(call, rows);
}

static int
run_kill(const struct call *call)
{
	struct selection selection = selection_of(call);
	struct source source;
	json_auto_t *rows = NULL;

	if (selection.id_part == NULL && selection.tenant == NULL)
		return call_misuse(call, "give a query id, or --tenant");
	if (selection.id_part != NULL && check_id_part(call) != EXIT_OK)
		return EXIT_USAGE;
	if (!source_open(&source, call->args[0]) || !(rows = source_select(&source, &selection)))
		return source_close(&source);
	if (selection.id_part != NULL && !complete_choice(call, &source, rows))
		source.target.exit_code = EXIT_FAILED;
	else
		kill_and_show(call, &source, rows);
	return source_close(&source);
}

#define AS_CHOICE(label, key, descending) "|" label

const struct command query_commands[] = {
	{
	    .words = "ps",
	    .arguments = "TARGET",
	    .summary = "List live queries and open transactions",
	    .details =
		"With a directory it reads shared memory, so it works while mgd is stopped or "
		"stuck, and starts nothing. A transaction between two requests is listed "
		"under its session's id. TURN says who holds the tenant's write turn, and who waits "
		"for whom. It shows no SQL; inspect, top and insights do.",
	    .options = OPTIONS(OPTION_ONLY_TENANT, OPTION_ALL, OPTION_JSON),
	    .examples = EXAMPLES("mgctl ps ./data", "mgctl ps ./data --tenant acme --json"),
	    .run = run_ps,
	},
	{
	    .words = "top",
	    .arguments = "TARGET",
	    .summary = "Watch live queries, and kill them",
	    .details =
		"Up and Down select a query and k kills it; s changes the order, r reverses "
		"it, / filters, a shows mgd's own work, and q quits. TURN says who holds or "
		"awaits its tenant's write turn. An admin sees the selected query's SQL, without its "
		"values. Without a terminal it prints what ps does.",
	    .options = OPTIONS(OPTION_ONLY_TENANT, OPTION_ALL,
		{ "sort", OPTION_CHOICE, &(TOP_ORDERS(AS_CHOICE))[1],
		    .help = "The order (default age)" },
		{ "interval", OPTION_DURATION, "DURATION",
		    .help = "Time between updates (default 500ms)" },
		OPTION_JSON),
	    .examples = EXAMPLES("mgctl top ./data --sort memory"),
	    .run = run_top,
	},
	{
	    .words = "inspect",
	    .arguments = "TARGET ID",
	    .summary = "Show a query's control block, or its receipt",
	    .details =
		"The start or end of a live query's id will do. A finished query needs its whole id. "
		"While mgd answers, an admin sees the statement that is running, without its values.",
	    .options = OPTIONS(OPTION_QUERY_TENANT, OPTION_JSON),
	    .examples = EXAMPLES("mgctl inspect ./data 3f2a"),
	    .run = run_inspect,
	},
	{
	    .words = "kill",
	    .arguments = "TARGET [ID]",
	    .summary = "Cancel a query or a transaction, or all of a tenant's",
	    .details =
		"Prints what became of each, and what it had committed. The start or end of an id "
		"will do if it fits one query. Ids belong to their tenant, so one that several "
		"have needs --tenant. With a directory it works while mgd is stopped "
		"or stuck, by killing the worker itself. A commit that has begun is left to "
		"finish. A session's id rolls back its transaction.",
	    .options = OPTIONS(OPTION_ONLY_TENANT, OPTION_JSON),
	    .examples = EXAMPLES("mgctl kill ./data 3f2a", "mgctl kill ./data --tenant acme"),
	    .run = run_kill,
	},
	{
	    .words = "sessions",
	    .arguments = "TARGET",
	    .summary = "List sessions and their transactions, or end one",
	    .details =
		"Hrana streams are sessions too. WAITERS counts the writers that wait for a "
		"session's transaction, and an admin sees its last statement. --end rolls back "
		"and closes a session; the start or end of its id will do.",
	    .options = OPTIONS({ "tenant", OPTION_TEXT, "T", .help = "Only this tenant's sessions",
				   .letter = 't' },
		{ "end", OPTION_TEXT, "ID", .help = "End this session" }, OPTION_JSON),
	    .examples =
		EXAMPLES("mgctl sessions ./data --tenant acme", "mgctl sessions ./data --end 9c41"),
	    .run = sessions_run,
	},
	{
	    .words = "status",
	    .arguments = "TARGET [ID]",
	    .summary = "Show the server, or a query's status and receipt",
	    .details = "While a query is committing, it waits up to 2s for the final answer.",
	    .options = OPTIONS(OPTION_QUERY_TENANT, OPTION_JSON),
	    .examples = EXAMPLES("mgctl status ./data",
		"mgctl status ./data 3f2a9c0e5b7d41e8a6c3d2f1b0e9a874 --json"),
	    .run = run_status,
	},
	{ 0 },
};
