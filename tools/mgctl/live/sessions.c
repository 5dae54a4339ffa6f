#include "tools/mgctl/live/sessions.h"

#include <string.h>

#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"

const char *
session_outcome_text(const json_t *answer)
{
	const char *outcome = member_text(answer, "outcome");

	if (strcmp(outcome, "too_late") == 0)
		return "a commit had begun, and is left to finish";
	return strcmp(outcome, "rolled_back") == 0 ? "its transaction was rolled back"
						   : "it had no open transaction";
}

json_t *
sessions_to_kill(struct source *source, const struct selection *selection, int64_t least_age_ms)
{
	json_auto_t *all = source_ask(source, "/admin/sessions", SOURCE_SILENCE_MS);
	json_t *rows = must(json_array()), *row;
	size_t i;

	json_array_foreach(all, i, row) {
		const json_t *age = json_object_get(row, "transaction_ms");

		json_object_set(row, "query_id", json_object_get(row, "session_id"));
		json_object_set_new(row, "state", json_string(MG_IDLE_STATE));
		if (row_selected(selection, row) &&
		    (json_is_integer(age) ? json_integer_value(age) : -1) >= least_age_ms)
			json_array_append(rows, row);
	}
	return rows;
}

/* Says why if it is not exactly one. */
static const char *
find_session(struct target *target, const json_t *rows, const char *part)
{
	const char *found = NULL;
	size_t i, count = 0;
	const json_t *row;

	json_array_foreach(rows, i, row) {
		if (id_has_part(member_text(row, "session_id"), part)) {
			found = member_text(row, "session_id");
			count++;
		}
	}
	if (count == 1)
		return found;
	target->exit_code = count == 0
	    ? report_error("no session has an id that starts or ends with \"%s\"", part)
	    : report_error("\"%s\" fits the ids of %zu sessions; give more of it", part, count);
	return NULL;
}

static void
end_session(const struct call *call, struct target *target, const json_t *rows)
{
	const char *id = find_session(target, rows, call_text(call, "end"));
	json_auto_t *answer = id == NULL
	    ? NULL
	    : target_request(target, "DELETE", NULL, "/admin/sessions/%s", path_escape(id).text);

	if (answer != NULL && call_has(call, "json"))
		show_json(answer);
	else if (answer != NULL)
		print_line("Ended session %s of tenant %s; %s", id, member_text(answer, "tenant"),
		    session_outcome_text(answer));
}

int
sessions_run(const struct call *call)
{
	const char *tenant = call_text(call, "tenant"), *end = call_text(call, "end");
	json_auto_t *rows = NULL;
	struct target target;

	if (end != NULL && *end == '\0')
		return call_misuse(call, "--end takes a session's id, or the start or end of it");
	if (target_open(&target, call->args[0], NULL, TARGET_EXISTING))
		rows = target_request(&target, "GET", NULL, "/admin/sessions%s%s",
		    tenant != NULL ? "?tenant=" : "",
		    tenant != NULL ? path_escape(tenant).text : "");
	if (rows != NULL && end != NULL)
		end_session(call, &target, rows);
	else if (rows != NULL)
		show_list(call,
		    FIELDS({ "SESSION", "session_id", FIELD_PLAIN },
			{ "TENANT", "tenant", FIELD_PLAIN }, { "OWNER", "owner", FIELD_PLAIN },
			{ "KIND", "kind", FIELD_PLAIN }, { "STATE", "state", FIELD_PLAIN },
			{ "IDLE", "idle_ms", FIELD_DURATION },
			{ "TRANSACTION", "transaction", FIELD_PLAIN },
			{ "FOR", "transaction_ms", FIELD_DURATION },
			{ "TURN", "write_turn", FIELD_PLAIN },
			{ "WAITERS", "waiters", FIELD_PLAIN }, { "LAST SQL", "sql", FIELD_PLAIN }),
		    rows);
	return target_close(&target);
}
