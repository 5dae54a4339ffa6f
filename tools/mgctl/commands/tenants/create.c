/* tenant create. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/mgctl/commands/tenants/bulk.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"

#define HTTP_CONFLICT 409

static json_t *
create(struct target *target, const char *name, json_t *settings, struct mgc_outcome *outcome)
{
	json_t *body = must(json_pack("{s:s, s:O}", "name", name, "settings", settings));

	return admin_try(target, &(struct admin_call){ .method = "POST", .body = body }, outcome,
	    "/admin/tenants");
}

static void
create_one(const struct call *call, struct target *target, json_t *settings)
{
	struct mgc_outcome outcome;
	json_t *answer = create(target, call->args[1], settings, &outcome);

	if (answer == NULL)
		admin_report(target, &outcome, true);
	else if (call_has(call, "json"))
		show_json(answer);
	else
		print_line("Created tenant %s", call->args[1]);
	json_decref(answer);
}

static enum bulk_result
create_step(struct target *target, const json_t *item, void *settings, struct mgc_outcome *outcome)
{
	json_t *answer = create(target, member_text(item, "name"), settings, outcome);

	if (answer == NULL)
		return outcome->http_status == HTTP_CONFLICT ? BULK_SKIPPED : BULK_FAILED;
	json_decref(answer);
	return BULK_DONE;
}

static int
read_names(const struct call *call, const char *path, json_t *items)
{
	FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
	int code = EXIT_OK;
	char *line = NULL;
	size_t size = 0;

	if (file == NULL)
		return report_error("could not read \"%s\": %s", path, strerror(errno));
	while (code == EXIT_OK && getline(&line, &size, file) != -1) {
		line[strcspn(line, "\r\n")] = '\0';
		if (line[0] != '\0' && (code = tenant_check_name(call, line)) == EXIT_OK)
			json_array_append_new(items, must(json_pack("{s:s}", "name", line)));
	}
	if (code == EXIT_OK && ferror(file))
		code = report_error("could not read \"%s\": %s", path, strerror(errno));
	free(line);
	if (file != stdin)
		fclose(file);
	return code;
}

int
tenant_create(const struct call *call)
{
	const char *list = call_text(call, "names");
	json_t *settings, *items;
	struct target target;
	int code;

	if (list == NULL && call->nargs < 2)
		return call_misuse(call, "NAME is missing");
	if ((list == NULL && (code = tenant_check_name(call, call->args[1])) != EXIT_OK) ||
	    (code = tenant_settings(call, list != NULL ? 1 : 2, &settings)) != EXIT_OK)
		return code;
	items = must(json_array());
	if (list == NULL || (code = read_names(call, list, items)) == EXIT_OK) {
		if (target_open(&target, call->args[0], NULL, TARGET_CREATE)) {
			if (list == NULL)
				create_one(call, &target, settings);
			else
				bulk_run(call, &target,
				    &(struct bulk){
					"Creating", "Created", items, create_step, settings });
		}
		code = target_close(&target);
	}
	json_decref(items);
	json_decref(settings);
	return code;
}
