/* Commands that operate a running mgd. */
#include "tools/mgctl/commands/areas.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/frame/target.h"

static int
operate(
    const struct call *call, const char *method, const char *path, json_t *body, const char *done)
{
	struct target target;
	json_t *answer = NULL;

	if (target_open(&target, call->args[0], NULL, TARGET_RUNNING))
		answer = target_request(&target, method, json_incref(body), "%s", path);
	if (answer != NULL && call_has(call, "json"))
		show_json(answer);
	else if (answer != NULL)
		print_line("%s", done);
	json_decref(answer);
	json_decref(body);
	return target_close(&target);
}

static int
run_drain(const struct call *call)
{
	json_int_t deadline_ms = call_number(call, "timeout", -1);

	if (call_has(call, "undo") && deadline_ms >= 0)
		return call_misuse(call, "--timeout does not go with --undo");
	if (call_has(call, "undo"))
		return operate(
		    call, "DELETE", "/admin/drain", NULL, "the server accepts SQL again");
	return operate(call, "POST", "/admin/drain",
	    deadline_ms >= 0 ? must(json_pack("{sI}", "drain_deadline_ms", deadline_ms)) : NULL,
	    "drained: the server accepts no SQL until mgctl drain --undo");
}

static int
run_reload(const struct call *call)
{
	return operate(call, "POST", "/admin/reload", NULL, "reloaded the configuration");
}

const struct command server_commands[] = {
	{
	    .words = "drain",
	    .arguments = "TARGET",
	    .summary = "Stop accepting SQL, and cancel what runs",
	    .details =
		"Commits that have begun are left to finish, and sessions are closed. Health, "
		"status and cancel keep answering.",
	    .options = OPTIONS({ "undo", OPTION_FLAG, .help = "Accept SQL again" },
		{ "timeout", OPTION_DURATION, "DURATION",
		    .help = "How long to wait (default 30s)" },
		OPTION_JSON),
	    .examples = EXAMPLES("mgctl drain ./data", "mgctl drain ./data --undo"),
	    .run = run_drain,
	},
	{
	    .words = "reload",
	    .arguments = "TARGET",
	    .summary = "Read the configuration again",
	    .details = "With --json it prints every setting that is now in effect.",
	    .options = OPTIONS(OPTION_JSON),
	    .examples = EXAMPLES("mgctl reload ./data"),
	    .run = run_reload,
	},
	{ 0 },
};
