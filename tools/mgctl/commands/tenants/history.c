/* Going back in a tenant's history: tenant clone and tenant restore, and the archive commands. */
#include <stdlib.h>
#include <string.h>

#include "protocol/api/id.h"
#include "protocol/text/moment.h"
#include "shm/clock.h"
#include "tools/mgctl/commands/areas.h"
#include "tools/mgctl/commands/tenants/tenants.h"
#include "tools/mgctl/frame/bulk.h"
#include "tools/mgctl/frame/display.h"
#include "tools/mgctl/frame/progress.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/terminal.h"

#define ASK_TIMEOUT_MS 1000

/* The server does the work, so a second call asks how far it is, whenever the bar is due. */
struct watch {
	struct target *target;
	struct route route;
	struct progress progress;
};

static bool
on_waiting(void *arg, int64_t bytes, int64_t total)
{
	struct watch *watch = arg;
	struct mgc_outcome outcome;

	(void)bytes, (void)total;
	if (mg_now_ns() >= watch->progress.due_ns) {
		json_auto_t *tenant = target_ask(watch->target->db,
		    &(struct mgc_call){ .path = watch->route.text, .timeout_ms = ASK_TIMEOUT_MS },
		    &outcome);
		const json_t *rebuild = json_object_get(tenant, "rebuild");

		watch->progress.total = member_number(rebuild, "total_bytes");
		progress_update(&watch->progress, member_number(rebuild, "done_bytes"));
	}
	return !interrupt_requested();
}

/* Takes the body. Says why if it fails. */
static json_t *
rebuild(
    struct target *target, const char *name, const char *action, const char *label, json_t *body)
{
	struct watch watch = { target, admin_route("/admin/tenants/", name, ""),
		progress_start(label, NULL, 0) };
	struct mgc_outcome outcome;
	json_t *answer = admin_try(target,
	    &(struct admin_call){ "POST", body, .waiting = on_waiting, .arg = &watch }, &outcome,
	    "%s%s", watch.route.text, action);

	progress_clear();
	if (answer == NULL)
		admin_report(target, &outcome, body != NULL);
	return answer;
}

/* The body that names the moment. The server works out an age, since its clock gave the epochs. */
static int
read_moment(const struct call *call, json_t **body)
{
	const char *at = call_text(call, "at"), *before = call_text(call, "before");

	if (at != NULL && before != NULL)
		return call_misuse(call, "give either --at or --before");
	if (at != NULL && !mg_moment_parse_epoch(at, &(int64_t){ 0 }))
		return call_misuse(call, "--at takes " MG_MOMENT_FORMS ", not \"%s\"", at);
	if (before != NULL && !mg_id_parse(before, strlen(before), &(struct mg_id){ { 0 } }))
		return call_misuse(
		    call, "\"%s\" is not a query id, which is 32 hex digits", before);
	*body = must(json_pack("{s:s*, s:s*}", "at", at, "before", before));
	return tenant_check_name(call, call->args[1]);
}

static void
say_last_commit(const json_t *answer)
{
	json_int_t epoch = member_number(answer, "last_kept_epoch");

	if (epoch != 0)
		print_line("Its last commit has epoch %lld, of %s", epoch,
		    display_time(epoch / 1000).text);
	else
		print_line("It has no commit yet");
}

int
tenant_rewind(const struct call *call)
{
	const char *name = call->args[1], *at = call_text(call, "at");
	json_auto_t *body = NULL, *answer = NULL;
	struct target target;
	int code;

	if (call->nargs > 2)
		return call_misuse(call, "give FILE, --at or --before, and only one of them");
	if ((code = read_moment(call, &body)) != EXIT_OK ||
	    (code = confirm(call, "Take all data of tenant %s back to %s%s?", name,
		 at != NULL ? "" : "before query ", at != NULL ? at : call_text(call, "before"))) !=
		EXIT_OK)
		return code;
	if (target_open(&target, call->args[0], NULL, TARGET_EXISTING))
		answer = rebuild(&target, name, "/rewind", "Restoring", json_incref(body));
	if (answer != NULL && call_has(call, "json")) {
		show_json(answer);
	} else if (answer != NULL) {
		print_line("Restored tenant %s; later commits are undone", name);
		say_last_commit(answer);
		tenant_say_kept(call, answer);
	}
	return target_close(&target);
}

static void
say_cloned(const struct call *call, const json_t *answer)
{
	print_line("Cloned tenant %s as %s", call->args[1], call->args[2]);
	say_last_commit(answer);
	if (member_number(answer, "expires_at_ms") != 0)
		print_line("It is dropped at %s",
		    display_time(member_number(answer, "expires_at_ms")).text);
	if (*member_text(answer, "token") != '\0')
		print_line("Its admin's token, shown this once: %s", member_text(answer, "token"));
}

int
tenant_clone(const struct call *call)
{
	json_auto_t *body = NULL, *answer = NULL;
	struct target target;
	int code;

	if ((code = read_moment(call, &body)) != EXIT_OK ||
	    (code = tenant_check_name(call, call->args[2])) != EXIT_OK)
		return code;
	json_object_set_new(body, "name", must(json_string(call->args[2])));
	if (call_has(call, "expires"))
		json_object_set_new(
		    body, "expires_in_ms", must(json_integer(call_number(call, "expires", 0))));
	if (target_open(&target, call->args[0], NULL, TARGET_EXISTING))
		answer = rebuild(&target, call->args[1], "/clone", "Cloning", json_incref(body));
	if (answer != NULL && call_has(call, "json"))
		show_json(answer);
	else if (answer != NULL)
		say_cloned(call, answer);
	return target_close(&target);
}

static json_t *
ask_status(const struct call *call, struct target *target)
{
	const char *tenant = call_text(call, "tenant");

	return target_open(target, call->args[0], NULL, TARGET_EXISTING)
	    ? target_request(target, "GET", NULL, "/admin/archive%s%s",
		  tenant != NULL ? "?tenant=" : "", tenant != NULL ? path_escape(tenant).text : "")
	    : NULL;
}

static json_t *
time_of(const json_t *row, const char *key)
{
	json_int_t epoch = member_number(row, key);

	if (!json_is_integer(json_object_get(row, key)))
		return json_null();
	return json_string(epoch == 0 ? "its start" : display_time(epoch / 1000).text);
}

static void
say_troubles(const json_t *row)
{
	const json_t *gap;
	size_t i;

	json_array_foreach(json_object_get(row, "gaps"), i, gap)
		print_line("%s has a gap: nothing between epochs %lld and %lld can be restored",
		    member_text(row, "name"), member_number(gap, "after_epoch"),
		    member_number(gap, "before_epoch"));
	if (*member_text(row, "problem") != '\0')
		print_line("%s: %s", member_text(row, "name"), member_text(row, "problem"));
}

static void
say_remote(const json_t *remote)
{
	json_int_t unstored = member_number(remote, "tenants_unstored");

	print_line("The store %s, and lags by %s",
	    json_is_true(json_object_get(remote, "failing")) ? "is failing" : "works",
	    display_duration(member_number(remote, "lag_ms")).text);
	if (unstored > 0)
		print_line("It has no copy yet of %lld tenant%s", unstored, plural(unstored));
}

static void
say_status(const json_t *answer)
{
	json_t *rows = json_object_get(answer, "tenants"), *row;
	size_t i;

	if (!json_is_true(json_object_get(answer, "enabled"))) {
		print_line("The archive is off");
		return;
	}
	json_array_foreach(rows, i, row) {
		json_object_set_new(row, "oldest", time_of(row, "oldest_epoch"));
		json_object_set_new(row, "newest", time_of(row, "newest_epoch"));
	}
	show_table(stdout,
	    FIELDS({ "TENANT", "name", FIELD_PLAIN }, { "BACK TO", "oldest", FIELD_PLAIN },
		{ "LAST CHANGE", "newest", FIELD_PLAIN }, { "SIZE", "size_bytes", FIELD_SIZE },
		{ "COPIES", "base_copies", FIELD_PLAIN }),
	    rows);
	json_array_foreach(rows, i, row)
		say_troubles(row);
	if (*member_text(answer, "location") != '\0')
		print_line("The archive is in %s", member_text(answer, "location"));
	if (json_object_get(answer, "remote") != NULL)
		say_remote(json_object_get(answer, "remote"));
}

static int
run_status(const struct call *call)
{
	struct target target;
	json_auto_t *answer = ask_status(call, &target);

	if (answer != NULL && call_has(call, "json"))
		show_json(answer);
	else if (answer != NULL)
		say_status(answer);
	return target_close(&target);
}

/* Alone, a tenant gets a bar of its own. */
static enum bulk_result
verify_step(struct target *target, const json_t *item, void *alone, struct mgc_outcome *outcome)
{
	struct watch watch = { target,
		admin_route("/admin/tenants/", member_text(item, "name"), ""),
		progress_start("Verifying", NULL, 0) };
	json_auto_t *answer = admin_try(target,
	    &(struct admin_call){
		"POST", .waiting = *(bool *)alone ? on_waiting : NULL, .arg = &watch },
	    outcome, "%s/verify", watch.route.text);

	return answer != NULL ? BULK_DONE : BULK_FAILED;
}

/* What a recovery reads before any tenant. False if that was interrupted. */
static bool
verify_node(struct target *target)
{
	struct mgc_outcome outcome;
	json_auto_t *answer =
	    admin_try(target, &(struct admin_call){ .method = "POST" }, &outcome, "/admin/verify");

	if (answer == NULL)
		admin_report(target, &outcome, false);
	return target->exit_code != EXIT_CANCELLED;
}

static int
run_verify(const struct call *call)
{
	struct target target;
	json_auto_t *answer = ask_status(call, &target);
	const json_t *tenants = json_object_get(answer, "tenants");
	bool alone = json_array_size(tenants) == 1;
	bool with_node = json_object_get(answer, "remote") != NULL && !call_has(call, "tenant");

	if (json_is_false(json_object_get(answer, "enabled")))
		target.exit_code = report_error("this server keeps no history: its archive is off");
	else if (answer != NULL && (!with_node || verify_node(&target)))
		bulk_run(call, &target,
		    &(struct bulk){ "Verifying", "Verified", tenants, verify_step, &alone, alone });
	return target_close(&target);
}

#define OPTION_TENANT \
	{ \
		"tenant", OPTION_TEXT, "NAME", .help = "Only this tenant", .letter = 't' \
	}

const struct command archive_commands[] = {
	{
	    .words = "archive status",
	    .arguments = "TARGET",
	    .summary = "Show how far back each tenant can go, and how far a remote archive lags",
	    .options = OPTIONS(OPTION_TENANT, OPTION_JSON),
	    .examples = EXAMPLES("mgctl archive status ./data"),
	    .run = run_status,
	},
	{
	    .words = "archive verify",
	    .arguments = "TARGET",
	    .summary = "Check every file of the archive, and make a trial restore",
	    .details =
		"No tenant is changed. It names each file that is damaged or missing, and then "
		"exits with 1. The server needs room for a copy of each database in hand.",
	    .options = OPTIONS(OPTION_TENANT, OPTION_BULK_JOBS, OPTION_JSON),
	    .examples = EXAMPLES("mgctl archive verify ./data --tenant acme"),
	    .run = run_verify,
	},
	{ 0 },
};
