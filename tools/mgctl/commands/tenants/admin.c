#include <stdlib.h>
#include <string.h>

#include "protocol/api/admin.h"
#include "protocol/api/error.h"
#include "protocol/api/id.h"
#include "tools/mgctl/commands/tenants/tenants.h"
#include "tools/mgctl/frame/display.h"
#include "tools/mgctl/frame/progress.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/frame/terminal.h"

static bool
on_progress(void *arg, int64_t bytes, int64_t total)
{
	struct progress *progress = arg;

	if (progress->label != NULL) {
		progress->total = total > 0 ? total : 0;
		progress_update(progress, bytes);
	}
	return !interrupt_requested();
}

json_t *
admin_fail(struct mgc_outcome *outcome, const char *format, ...)
{
	va_list args;

	*outcome = (struct mgc_outcome){ .kind = MGC_SYSTEM };
	va_start(args, format);
	vsnprintf(outcome->message, sizeof outcome->message, format, args);
	va_end(args);
	return NULL;
}

json_t *
admin_try(struct target *target, const struct admin_call *call, struct mgc_outcome *outcome,
    const char *path_format, ...)
{
	char *path, *text = call->body != NULL ? must(json_dumps(call->body, JSON_COMPACT)) : NULL;
	struct progress progress = { 0 };
	json_t *answer;
	va_list args;

	va_start(args, path_format);
	path = must(vasprintf(&path, path_format, args) >= 0 ? path : NULL);
	va_end(args);
	if (call->label != NULL)
		progress = progress_start(call->label, NULL, 0);
	answer = target_ask(target->db,
	    &(struct mgc_call){ .method = call->method,
		.path = path,
		.json = text,
		.transfer = call->transfer,
		.fd = call->fd,
		.progress = call->waiting != NULL ? call->waiting : on_progress,
		.arg = call->waiting != NULL ? call->arg : &progress },
	    outcome);
	if (call->label != NULL)
		progress_clear();
	json_decref(call->body);
	free(path);
	free(text);
	if (outcome->kind == MGC_OK)
		return answer;
	json_decref(answer);
	return NULL;
}

void
admin_report(struct target *target, const struct mgc_outcome *outcome, bool changes)
{
	target_fail(target, outcome);
	if (outcome->http_status == (int)mg_codes[MG_DEADLINE_EXCEEDED].http)
		target->exit_code = EXIT_DEADLINE;
	if (outcome->http_status == (int)mg_codes[MG_QUERY_CANCELLED].http)
		target->exit_code = EXIT_CANCELLED;
	if (strncmp(outcome->message, MG_DONE_UNSTORED, strlen(MG_DONE_UNSTORED)) == 0)
		target->exit_code = EXIT_PARTIAL;
	if (changes && (outcome->kind == MGC_TRANSPORT || outcome->kind == MGC_CANCELLED) &&
	    outcome->receipt.committed != MGC_COMMITTED_NO) {
		report_note("it has either happened in full or not at all: look before you retry");
		target->exit_code = EXIT_UNKNOWN;
	}
}

bool
admin_change_at(struct target *target, const struct call *call, const char *method,
    const char *path, json_t *body, void (*say)(const struct call *, const json_t *))
{
	struct mgc_outcome outcome;
	json_auto_t *answer = NULL;

	if (!target_open(target, call->args[0], NULL, TARGET_EXISTING))
		json_decref(body);
	else if ((answer = admin_try(target, &(struct admin_call){ .method = method, .body = body },
		      &outcome, "%s", path)) == NULL)
		admin_report(target, &outcome, true);
	else if (call_has(call, "json"))
		show_json(answer);
	else
		say(call, answer);
	return answer != NULL;
}

int
admin_change(const struct call *call, const char *method, const char *path, json_t *body,
    void (*say)(const struct call *, const json_t *))
{
	struct target target;

	admin_change_at(&target, call, method, path, body, say);
	return target_close(&target);
}

int
admin_list(const struct call *call, const char *path, const struct field *fields)
{
	struct target target;
	json_auto_t *rows = NULL;

	if (target_open(&target, call->args[0], NULL, TARGET_EXISTING) &&
	    (rows = target_request(&target, "GET", NULL, "%s", path)) != NULL)
		show_list(call, fields, rows);
	return target_close(&target);
}

struct route
admin_route(const char *before, const char *name, const char *after)
{
	struct route route;

	snprintf(route.text, sizeof route.text, "%s%s%s", before, path_escape(name).text, after);
	return route;
}

int
tenant_check_name(const struct call *call, const char *name)
{
	return mg_tenant_name_valid(name)
	    ? EXIT_OK
	    : call_misuse(
		  call, "\"%s\" is not a tenant's name, which is " MG_TENANT_NAME_RULE, name);
}

int
tenant_settings(const struct call *call, size_t first, json_t **out)
{
	*out = must(json_object());
	for (size_t i = first; i < call->nargs; i++) {
		const char *pair = call->args[i], *equals = strchr(pair, '=');

		if (equals == NULL || equals == pair ||
		    json_object_setn_new(*out, pair, equals - pair, json_string(equals + 1)) == -1)
			return call_misuse(call, "expected KEY=VALUE, not \"%s\"", pair);
	}
	return EXIT_OK;
}

void
tenant_say_kept(const struct call *call, const json_t *answer)
{
	bool remote = mgc_is_url(call->args[0]);

	if (member_number(answer, "undo_epoch") != 0)
		print_line(
		    "To undo this, restore it with --at %lld", member_number(answer, "undo_epoch"));
	if (*member_text(answer, "kept") == '\0')
		return;
	print_line("The old database is kept until %s at %s/%s%s",
	    display_time(member_number(answer, "kept_until_ms")).text,
	    remote ? "DATA" : call->args[0], member_text(answer, "kept"),
	    remote ? " on the server" : "");
}
