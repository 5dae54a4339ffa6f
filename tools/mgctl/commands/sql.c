/* Commands that take SQL. */
#include <string.h>
#include <unistd.h>

#include "protocol/count.h"
#include "protocol/text/fingerprint.h"
#include "protocol/text/units.h"
#include "tools/mgctl/commands/areas.h"
#include "tools/mgctl/frame/bulk.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/frame/target.h"
#include "tools/mgctl/frame/terminal.h"
#include "tools/mgctl/shell/shell.h"
#include "tools/mgctl/sql/fleet.h"
#include "tools/mgctl/sql/load.h"
#include "tools/mgctl/sql/params.h"

/* The first given option that only makes sense for exactly one request, or NULL. */
static const char *
one_request_option(const struct call *call)
{
	static const char *const names[] = { "query-id", "idempotency-key", "param", "all",
		"then" };

	for (size_t i = 0; i < MG_COUNT(names); i++)
		if (call_has(call, names[i]))
			return names[i];
	return fleet_wanted(call) ? "tenant" : NULL;
}

/* Without this check, a forgotten target would create a directory named after the SQL. */
static bool
target_is_sql(const char *target)
{
	static const char *const verbs[] = { "SELECT", "WITH", "INSERT", "UPDATE", "DELETE",
		"CREATE", "ALTER", "DROP", "PRAGMA", "EXPLAIN", NULL };
	struct mg_lexer lexer = { target, target + strlen(target) };

	return mg_token_in(mg_lexer_next(&lexer), verbs) &&
	    mg_lexer_raw(&lexer).kind == MG_TOKEN_SPACE && access(target, F_OK) == -1;
}

static int
check_fleet_options(const struct call *call)
{
	bool all = call_has(call, "all"), named = call_has(call, "tenant");

	if (all && named)
		return call_misuse(call, "give --all or --tenant, not both");
	if (call_has(call, "then") && !all && !named)
		return call_misuse(call, "--then goes with --all or --tenant");
	if (call_has(call, "partial") && !call_has(call, "then"))
		return call_misuse(call, "--partial goes with --then");
	if (call_has(call, "write") && call_has(call, "read-only"))
		return call_misuse(call, "give --write or --read-only, not both");
	return EXIT_OK;
}

static int
check_options(const struct call *call, const struct runner *runner, bool shell)
{
	const char *id = runner->request.query_id, *single = one_request_option(call);
	enum format format = runner->output.format;

	if (target_is_sql(call->args[0]))
		return call_misuse(call, "name a data directory or a URL before the SQL");
	if (call->nargs > 1 && call_has(call, "file"))
		return call_misuse(call, "give SQL or --file, not both");
	if (id != NULL && !mgc_id_parse(id, (char[MGC_ID_SIZE]){ 0 }))
		return call_misuse(call, "--query-id takes 32 hex digits, not \"%s\"", id);
	if (format == FORMAT_ARROW && (shell || isatty(STDOUT_FILENO)))
		return call_misuse(call, "Arrow is binary: send it to a file or a pipe");
	if (format == FORMAT_ARROW && runner->request.idempotency_key != NULL)
		return call_misuse(call, "a write with --idempotency-key has no rows for Arrow");
	if (call_has(call, "json") && call_has(call, "format"))
		return call_misuse(call, "give --json or --format, not both");
	if (runner->output.exact && call_has(call, "spreadsheet"))
		return call_misuse(call, "give --exact or --spreadsheet, not both");
	if (format != FORMAT_CSV && !shell &&
	    (runner->output.exact || call_has(call, "spreadsheet")))
		return call_misuse(call, "--%s goes with --format csv",
		    runner->output.exact ? "exact" : "spreadsheet");
	if (shell && (single != NULL || runner->request.atomic))
		return call_misuse(call, "--%s needs SQL or --file; the shell cannot use it",
		    single != NULL ? single : "atomic");
	return check_fleet_options(call);
}

static bool
connect_runner(const struct call *call, struct target *target, struct runner *runner)
{
	target_open(target, call->args[0], call_text(call, "tenant"), TARGET_CREATE);
	runner->db = target->db;
	return target->db != NULL;
}

/* The reader, if there is one, holds the script, and takes over if that is too large. */
static int
run_request(const struct call *call, struct runner *runner, const struct script *script,
    struct reader *reader)
{
	struct target target = { 0 };
	struct params params;

	target.exit_code = params_parse(&params, call, script->text, script->length);
	if (target.exit_code == EXIT_OK && !script_check(script))
		target.exit_code = EXIT_FAILED;
	runner->request.statement = (struct mgc_statement){ .params = params.values,
		.param_names = (const char *const *)params.names,
		.param_count = params.count };
	if (target.exit_code == EXIT_OK && fleet_wanted(call)) {
		if (target_open(&target, call->args[0], NULL, TARGET_EXISTING))
			target.exit_code = fleet_run(call, &target, runner, script);
	} else if (target.exit_code == EXIT_OK && connect_runner(call, &target, runner)) {
		bool ok = runner_send(runner, script);

		if (!ok && reader != NULL && runner_too_large(runner))
			load_run(runner, reader);
		else if (!ok)
			failure_report(script, &runner->result->outcome);
		if (runner_too_large(runner) && reader == NULL && script->name != NULL)
			report_note(
			    "without --%s it would be sent in pieces", one_request_option(call));
		target.exit_code = runner_finish(runner);
	}
	params_free(&params);
	return target_close(&target);
}

static int
run_input(const struct call *call, struct runner *runner, struct reader *reader)
{
	const char *single = one_request_option(call);
	struct script script = { .name = reader->name };
	struct target target;

	if (!reader_fill(reader, single != NULL ? READER_MAX_HELD : LOAD_PIECE_BYTES))
		return interrupt_requested() ? EXIT_CANCELLED : EXIT_FAILED;
	if (single != NULL && !reader->ended)
		return report_error("%s is over %s, too large for the one request that --%s needs",
		    reader->name, mg_size_format(READER_MAX_HELD).text, single);
	if (!reader_check_start(reader))
		return EXIT_FAILED;
	script.text = reader->held.data;
	script.length = reader->held.length;
	if (single != NULL || load_needless(reader))
		return run_request(call, runner, &script, single != NULL ? NULL : reader);
	if (connect_runner(call, &target, runner)) {
		load_run(runner, reader);
		target.exit_code = runner_finish(runner);
	}
	return target_close(&target);
}

static int
run_file(const struct call *call, struct runner *runner, const char *path)
{
	struct reader reader;
	int code = reader_open(&reader, path) ? run_input(call, runner, &reader) : EXIT_FAILED;

	reader_close(&reader);
	return code;
}

static int
run_shell(const struct call *call, struct runner *runner)
{
	struct target target;

	if (connect_runner(call, &target, runner))
		target.exit_code = shell_run(runner, call_text(call, "tenant"), call->args[1]);
	return target_close(&target);
}

static int
run_sql(const struct call *call)
{
	const char *sql = call->args[1], *file = call_text(call, "file");
	bool shell = sql != NULL ? *sql == '.' : file == NULL && isatty(STDIN_FILENO);
	struct runner runner = {
		.request = { .query_id = call_text(call, "query-id"),
		    .timeout_ms = call_number(call, "timeout-ms", 0),
		    .transport_timeout_ms = call_number(call, "transport-timeout-ms", 0),
		    .idempotency_key = call_text(call, "idempotency-key"),
		    .read_only = call_has(call, "read-only"),
		    .atomic = call_has(call, "atomic") },
		.output = { .format = (enum format)call_number(call, "format",
				call_has(call, "json") ? FORMAT_JSON : FORMAT_TABLE),
		    .exact = call_has(call, "exact") },
	};
	int code = check_options(call, &runner, shell);

	if (code != EXIT_OK)
		return code;
	interrupt_catch();
	if (shell)
		code = run_shell(call, &runner);
	else if (sql != NULL && strcmp(sql, "-") != 0)
		code = run_request(
		    call, &runner, &(struct script){ .text = sql, .length = strlen(sql) }, NULL);
	else
		code = run_file(call, &runner, file != NULL ? file : "-");
	runner_close(&runner);
	return code;
}

static int
run_fingerprint(const struct call *call)
{
	const char *sql = call->args[0];
	json_auto_t *answer = must(json_pack("{so}", "fingerprint",
	    json_sprintf(MG_FINGERPRINT_FORMAT, mg_fingerprint(0, sql, strlen(sql)))));

	if (call_has(call, "json"))
		show_json(answer);
	else
		puts(json_string_value(json_object_get(answer, "fingerprint")));
	return EXIT_OK;
}

static const struct command_option sql_options[] = {
	{ "file", OPTION_TEXT, "FILE", "Read the SQL from a file of any size", .letter = 'f' },
	{ "tenant", OPTION_TEXT, "T",
	    "The tenant (default: the credential's, or default); a glob or several run it on each",
	    .letter = 't', .repeats = true },
	{ "all", OPTION_FLAG, .help = "Run it on every tenant" },
	{ "then", OPTION_TEXT, "SQL",
	    .help = "Print this query over all their rows, the table results" },
	{ "partial", OPTION_FLAG, .help = "Run --then even if tenants failed" },
	{ "write", OPTION_FLAG, .help = "Let it write on many tenants" },
	OPTION_BULK_JOBS,
	{ "format", OPTION_CHOICE, FORMAT_NAMES, .help = "How rows are printed (default table)" },
	{ "json", OPTION_FLAG, .help = "The same as --format json" },
	{ "spreadsheet", OPTION_FLAG,
	    .help = "In CSV, put ' before text that a spreadsheet would run (default)" },
	{ "exact", OPTION_FLAG, .help = "In CSV, give such text as it is stored" },
	{ "param", OPTION_TEXT, "[NAME=]VALUE", "A value for a parameter", 'p', .repeats = true },
	{ "timeout-ms", OPTION_NUMBER, "MS", .help = "The deadline for all of the SQL" },
	{ "transport-timeout-ms", OPTION_NUMBER, "MS",
	    .help = "When to take contact for lost, cancel, and ask what happened" },
	{ "read-only", OPTION_FLAG, .help = "Refuse every write" },
	{ "atomic", OPTION_FLAG, .help = "Commit all statements together, or none" },
	{ "idempotency-key", OPTION_TEXT, "KEY",
	    .help = "Run this write at most once under this key" },
	{ "query-id", OPTION_TEXT, "ID",
	    .help = "32 hex digits, for kill and status (default: a new one)" },
	{ 0 },
};

const struct command sql_commands[] = {
	{
	    .words = "sql",
	    .arguments = "TARGET [SQL]",
	    .summary = "Run SQL, or open a shell",
	    .details =
		"The SQL comes from the argument, a file or standard input; on a terminal with none, "
		"a shell opens. Statements commit one by one and the first failure stops the rest. "
		"The last statement's rows are printed, once all has succeeded. Ctrl-C cancels and "
		"waits for the true outcome. The argument may also be one of the shell's commands, "
		"such as .import or .dump.\n\n"
		"--param takes VALUE for ? and $1, in order, and NAME=VALUE if the SQL has :name, "
		"@name or $name. A value is null, true, false or a number as JSON spells them, or "
		"else text. To be exact, start it with text:, int:, real: or blob: (hex digits).\n\n"
		"On many tenants the SQL only reads, unless --write is given. Their rows come as one "
		"result with a tenant column, and each tenant that fails is named.",
	    .options = sql_options,
	    .examples = EXAMPLES("mgctl sql ./data 'SELECT 1'",
		"mgctl sql ./data 'SELECT :n + 1, :zip' --param n=41 --param zip=text:10115",
		"mgctl sql ./data --timeout-ms 500 --format csv 'SELECT * FROM orders'",
		"mgctl sql ./data --all 'SELECT count(*) n FROM users' --then 'SELECT sum(n) FROM results'",
		"mgctl sql ./data '.import orders.csv orders'",
		"sqlite3 old.db .dump | mgctl sql ./data --tenant acme"),
	    .run = run_sql,
	},
	{
	    .words = "fingerprint",
	    .arguments = "SQL",
	    .summary = "Print the fingerprint that ps and the logs show for SQL",
	    .details = "Literals, comments, spacing and letter case do not change it.",
	    .options = OPTIONS(OPTION_JSON),
	    .examples = EXAMPLES("mgctl fingerprint 'SELECT * FROM orders WHERE id = 7'"),
	    .run = run_fingerprint,
	},
	{ 0 },
};
