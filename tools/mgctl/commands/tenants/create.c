/* tenant create. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "protocol/text/text.h"
#include "tools/mgctl/commands/migrate/migrate.h"
#include "tools/mgctl/commands/tenants/tenants.h"
#include "tools/mgctl/frame/bulk.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"

#define NAMES_PER_REQUEST 500

struct plan {
	const struct call *call;
	json_t *settings;
	const char *migrations; /* a folder, or NULL */
	const json_t *items; /* NULL for the one tenant that the arguments name */
	size_t next, sent; /* of the items */
	json_t *created; /* the names that were made, and are not counted yet */
};

/* Takes the value. */
static json_t *
create(struct target *target, const struct plan *plan, const char *key, json_t *value,
    struct mgc_outcome *outcome)
{
	json_t *body = must(json_pack("{s:o, s:O}", key, value, "settings", plan->settings));

	return admin_try(target, &(struct admin_call){ .method = "POST", .body = body }, outcome,
	    "/admin/tenants");
}

static bool
migrate(struct target *target, const struct plan *plan, const char *name)
{
	return plan->migrations == NULL ||
	    migrate_tenant(plan->call, target, plan->migrations, name);
}

static void
create_one(struct target *target, const struct plan *plan)
{
	const char *name = plan->call->args[1];
	struct mgc_outcome outcome;
	json_auto_t *answer = create(target, plan, "name", json_string(name), &outcome);

	if (answer == NULL)
		admin_report(target, &outcome, true);
	else if (!migrate(target, plan, name))
		report_note("tenant %s was created; migrate up can finish its migrations", name);
	else if (call_has(plan->call, "json"))
		show_json(answer);
	else
		print_line("Created tenant %s", name);
}

/* Makes that item and some that follow it. */
static bool
create_many(struct target *target, struct plan *plan, size_t first, struct mgc_outcome *outcome)
{
	json_t *names = must(json_array()), *answer, *name;
	size_t i, end = MIN(first + NAMES_PER_REQUEST, json_array_size(plan->items));

	for (i = first; i < end; i++)
		json_array_append(names, json_object_get(json_array_get(plan->items, i), "name"));
	if ((answer = create(target, plan, "names", names, outcome)) == NULL)
		return false;
	plan->sent = end;
	json_array_foreach(json_object_get(answer, "created"), i, name)
		json_object_set_new(plan->created, json_string_value(name), json_true());
	json_decref(answer);
	return true;
}

/* One that exists may have been cut off before its migrations, so it gets them too. */
static enum bulk_result
create_step(struct target *target, const json_t *item, void *arg, struct mgc_outcome *outcome)
{
	const char *name = member_text(item, "name");
	struct plan *plan = arg;
	size_t index = plan->next++;

	if (index >= plan->sent && !create_many(target, plan, index, outcome))
		return BULK_FATAL;
	if (migrate(target, plan, name))
		return json_object_del(plan->created, name) == 0 ? BULK_DONE : BULK_SKIPPED;
	admin_fail(outcome, "it exists, but its migrations are unfinished");
	return BULK_FAILED;
}

/* A line may also end in CR alone. */
static int
add_names(const struct call *call, char *lines, json_t *items)
{
	int code = EXIT_OK;

	for (char *name; code == EXIT_OK && (name = strsep(&lines, "\r\n")) != NULL;) {
		size_t length = strlen(name += strspn(name, " \t"));

		while (length > 0 && strchr(" \t", name[length - 1]) != NULL)
			name[--length] = '\0';
		if (length > 0 && (code = tenant_check_name(call, name)) == EXIT_OK)
			json_array_append_new(items, must(json_pack("{s:s}", "name", name)));
	}
	return code;
}

static int
read_names(const struct call *call, const char *path, json_t *items)
{
	FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
	int code = EXIT_OK;
	char *line = NULL;
	size_t size = 0;
	ssize_t length;

	if (file == NULL)
		return report_error("could not read \"%s\": %s", path, strerror(errno));
	while (code == EXIT_OK && (length = getline(&line, &size, file)) != -1)
		code = strlen(line) == (size_t)length
		    ? add_names(call, line + mg_bom_length(line, (size_t)length), items)
		    : report_error(
			  "\"%s\" holds NUL bytes, as UTF-16 does; save it as UTF-8 text", path);
	if (code == EXIT_OK && ferror(file))
		code = report_error("could not read \"%s\": %s", path, strerror(errno));
	free(line);
	if (file != stdin)
		fclose(file);
	return code;
}

static int
carry_out(struct plan *plan)
{
	const struct call *call = plan->call;
	struct target target;

	if (plan->migrations != NULL && !migrate_check(call, plan->migrations))
		return EXIT_FAILED;
	if (!target_open(&target, call->args[0], NULL, TARGET_CREATE))
		return target_close(&target);
	if (plan->items == NULL)
		create_one(&target, plan);
	else
		bulk_run(call, &target,
		    &(struct bulk){ "Creating", "Created", plan->items, create_step, plan, true });
	return target_close(&target);
}

int
tenant_create(const struct call *call)
{
	const char *list = call_text(call, "names");
	json_auto_t *settings = NULL, *items = NULL, *created = must(json_object());
	int code;

	if (list == NULL && call->nargs < 2)
		return call_misuse(call, "NAME is missing");
	if ((list == NULL && (code = tenant_check_name(call, call->args[1])) != EXIT_OK) ||
	    (code = tenant_settings(call, list != NULL ? 1 : 2, &settings)) != EXIT_OK ||
	    (list != NULL &&
		(code = read_names(call, list, items = must(json_array()))) != EXIT_OK))
		return code;
	return carry_out(&(struct plan){
	    call, settings, call_text(call, "migrations"), items, .created = created });
}
