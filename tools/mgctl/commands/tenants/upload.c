/* tenant import and tenant restore. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/api/json.h"
#include "tools/mgctl/commands/tenants/scan.h"
#include "tools/mgctl/commands/tenants/snapshot.h"
#include "tools/mgctl/commands/tenants/tenants.h"
#include "tools/mgctl/frame/bulk.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/frame/terminal.h"

#define HTTP_NOT_FOUND 404
#define ORIGIN_MAX 300 /* fits a path segment even if every byte is escaped */

struct origin {
	char text[ORIGIN_MAX + 1];
};

/* What tells a later run that a tenant came from this file: its full path, or else a hash of it. */
static struct origin
origin_of(const char *path)
{
	char *real = realpath(path, NULL);
	const char *full = real != NULL ? real : path;
	struct mg_id hash = mg_id_hash(full, strlen(full));
	json_auto_t *text = json_string(full);
	struct origin origin;

	snprintf(origin.text, sizeof origin.text, "%s",
	    text != NULL && strlen(full) <= ORIGIN_MAX && strchr(full, '\n') == NULL
		? full
		: mg_id_format(&hash).text);
	free(real);
	return origin;
}

/* The action is the end of the route's path, with any arguments and then ? or &. */
static json_t *
upload(struct target *target, const char *name, const char *action, const char *path,
    const char *label, struct mgc_outcome *outcome)
{
	struct snapshot snapshot;
	struct mg_error error;
	json_t *answer;

	if (!snapshot_take(path, &snapshot, &error))
		return admin_fail(outcome, "%s", error.message);
	answer = admin_try(target,
	    &(struct admin_call){ "POST", NULL, MGC_UPLOAD, snapshot.fd, .label = label }, outcome,
	    "/admin/tenants/%s/%swal_size=%" PRId64 "&journal_size=%" PRId64, name, action,
	    snapshot.wal_size, snapshot.journal_size);
	close(snapshot.fd);
	tenant_warn(name, answer);
	return answer;
}

static json_t *
import(struct target *target, const char *name, const char *path, const json_t *settings,
    const char *label, struct mgc_outcome *outcome)
{
	char *text = must(json_dumps(settings, JSON_COMPACT)), action[3 * PATH_SEGMENT_SIZE];

	snprintf(action, sizeof action, "import?settings=%s&origin=%s&", path_escape(text).text,
	    path_escape(origin_of(path).text).text);
	free(text);
	return upload(target, name, action, path, label, outcome);
}

/* Asked before an upload, which may be long. */
static json_t *
look_up(struct target *target, const char *name, struct mgc_outcome *outcome)
{
	return admin_try(target, &(struct admin_call){ 0 }, outcome, "/admin/tenants/%s", name);
}

static enum bulk_result
import_step(struct target *target, const json_t *item, void *settings, struct mgc_outcome *outcome)
{
	const char *name = member_text(item, "name"), *path = member_text(item, "path");
	json_auto_t *tenant = look_up(target, name, outcome);

	if (outcome->http_status == HTTP_NOT_FOUND) {
		json_auto_t *made = import(target, name, path, settings, NULL, outcome);

		return made != NULL ? BULK_DONE : BULK_FAILED;
	}
	if (tenant == NULL)
		return BULK_FAILED;
	if (strcmp(member_text(tenant, "origin"), origin_of(path).text) == 0 || scan_is_blank(path))
		return BULK_SKIPPED;
	admin_fail(outcome,
	    "the tenant exists already, and did not come from \"%s\"; tenant restore would"
	    " replace its data",
	    path);
	return BULK_FAILED;
}

static int
import_folder(const struct call *call, json_t *settings)
{
	json_auto_t *items = scan_databases(call_text(call, "dir"));
	struct target target;

	if (items == NULL)
		return EXIT_FAILED;
	if (target_open(&target, call->args[0], NULL, TARGET_CREATE))
		bulk_run(call, &target,
		    &(struct bulk){ "Importing", "Imported", items, import_step, settings, false });
	return target_close(&target);
}

static int
check_arguments(const struct call *call)
{
	int code;

	if (call->nargs < 3)
		return call_misuse(call, "%s is missing", call->nargs < 2 ? "NAME" : "FILE");
	if ((code = tenant_check_name(call, call->args[1])) != EXIT_OK)
		return code;
	if (access(call->args[2], R_OK) == -1)
		return report_error("could not read \"%s\": %s", call->args[2], strerror(errno));
	return EXIT_OK;
}

static int
import_file(const struct call *call, const json_t *settings)
{
	const char *name = call->args[1], *path = call->args[2];
	struct mgc_outcome outcome;
	struct target target;
	json_auto_t *answer = NULL;

	if (!target_open(&target, call->args[0], NULL, TARGET_CREATE))
		return target_close(&target);
	answer = look_up(&target, name, &outcome);
	if (answer != NULL)
		target.exit_code = report_error(
		    "tenant \"%s\" exists already; tenant restore would replace its data", name);
	else if (outcome.http_status != HTTP_NOT_FOUND)
		admin_report(&target, &outcome, false);
	else if ((answer = import(&target, name, path, settings, "Importing", &outcome)) == NULL)
		admin_report(&target, &outcome, true);
	else if (call_has(call, "json"))
		show_json(answer);
	else
		print_line("Imported %s as tenant %s", path, name);
	return target_close(&target);
}

int
tenant_import(const struct call *call)
{
	bool folder = call_has(call, "dir");
	json_auto_t *settings = NULL;
	int code;

	if ((!folder && (code = check_arguments(call)) != EXIT_OK) ||
	    (code = tenant_settings(call, folder ? 1 : 3, &settings)) != EXIT_OK)
		return code;
	return folder ? import_folder(call, settings) : import_file(call, settings);
}

static void
say_restored(const struct call *call, const json_t *answer)
{
	const char *epoch = member_text(answer, "last_kept_epoch_text");

	print_line("Restored tenant %s from %s", call->args[1], call->args[2]);
	if (epoch[0] != '\0')
		print_line("The last epoch kept is %s; later commits are undone", epoch);
	else
		print_line("The file has no epoch: none of the tenant's commits is kept");
	tenant_say_kept(call, answer);
}

static void
restore(const struct call *call, struct target *target)
{
	struct mgc_outcome outcome;
	json_auto_t *answer = NULL;

	target->exit_code =
	    confirm(call, "Replace all data of tenant %s with %s?", call->args[1], call->args[2]);
	if (target->exit_code != EXIT_OK)
		return;
	answer = upload(target, call->args[1], "restore?", call->args[2], "Restoring", &outcome);
	if (answer == NULL)
		admin_report(target, &outcome, true);
	else if (call_has(call, "json"))
		show_json(answer);
	else
		say_restored(call, answer);
}

int
tenant_restore(const struct call *call)
{
	struct mgc_outcome outcome;
	struct target target;
	json_auto_t *tenant = NULL;
	int code;

	if (call_has(call, "at") || call_has(call, "before"))
		return tenant_rewind(call);
	if (call->nargs < 3)
		return call_misuse(call, "give FILE, --at or --before");
	if ((code = check_arguments(call)) != EXIT_OK)
		return code;
	if (!target_open(&target, call->args[0], NULL, TARGET_EXISTING))
		return target_close(&target);
	tenant = look_up(&target, call->args[1], &outcome);
	if (tenant == NULL)
		admin_report(&target, &outcome, false);
	else
		restore(call, &target);
	return target_close(&target);
}
