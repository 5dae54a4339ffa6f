#include "tools/mgctl/commands/migrate/summary.h"

#include <string.h>

#include "protocol/api/migration.h"
#include "tools/mgctl/frame/display.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"

#define NAMES_SHOWN 20 /* --json has them all */
#define NAMES_IN_TABLE 4
#define CHECKSUM_SHOWN 12

/* What a result is called: in a count, and in a dry run's. */
static const struct {
	const char *key, *words, *dry_words;
} results[] = {
	{ "migrated", "migrated", "would be migrated" },
	{ "adopted", "adopted", "would be adopted" },
	{ "current", "already done", "already done" },
	{ "ahead", "past that version", "past that version" },
	{ "behind", "not yet at that version", "not yet at that version" },
	{ "failed", "failed", "would fail" },
	{ "cancelled", "cancelled", "cancelled" },
	{ "left_out", "left out", "left out" },
	{ "not_started", "not started", "not started" },
};

static const struct {
	const char *key, *words;
} stops[] = {
	{ "cancelled", "Interrupted. Run it again to go on from here." },
	{ "canary", "Stopped, because a canary failed." },
	{ "max_failures", "Stopped at --max-failures." },
	{ "changed", "Stopped, because an applied migration has changed." },
	{ "no_down", "Stopped, because a migration cannot be undone." },
	{ "unauthorized",
	    "Stopped: migrating needs a credential with the role provision or admin." },
	{ "unavailable", "Stopped, because the server cannot be used. Run it again when it can." },
};

static const char *
text_of(const json_t *object, const char *key, const char *if_null)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text != NULL ? text : if_null;
}

static const char *
checked(const struct mg_buffer *text)
{
	return text->failed ? must(NULL) : text->length > 0 ? text->data : "";
}

/* "a, b and 3 more" */
static void
add_names(struct mg_buffer *out, const json_t *names, size_t most)
{
	size_t count = json_array_size(names), shown = count <= most ? count : most;

	for (size_t i = 0; i < shown; i++)
		mg_buffer_printf(
		    out, "%s%s", i > 0 ? ", " : "", json_string_value(json_array_get(names, i)));
	if (shown < count)
		mg_buffer_printf(out, " and %zu more", count - shown);
}

static void
print_names(const char *label, const json_t *names)
{
	MG_AUTO_BUFFER line = { 0 };

	add_names(&line, names, NAMES_SHOWN);
	if (line.length > 0)
		print_line("    %s%s", label, checked(&line));
}

static void
print_tenants(const json_t *group)
{
	const json_t *tenants = json_object_get(group, "tenants");
	size_t count = json_array_size(tenants);
	char label[sizeof(struct mg_unit_text)];

	snprintf(label, sizeof label, "%zu tenant%s: ", count, plural(count));
	print_names(label, tenants);
}

/* "FILE:LINE: MESSAGE" */
static void
add_cause(struct mg_buffer *out, const json_t *cause)
{
	const char *file = text_of(cause, "file", NULL);

	if (file != NULL && member_number(cause, "line") > 0)
		mg_buffer_printf(out, "%s:%lld: ", file, member_number(cause, "line"));
	else if (file != NULL)
		mg_buffer_printf(out, "%s: ", file);
	mg_buffer_puts(out, text_of(cause, "message", ""));
}

static void
print_heading(const json_t *list, const char *heading)
{
	if (json_array_size(list) > 0) {
		putchar('\n');
		print_line("%s", heading);
	}
}

static void
print_causes(const json_t *causes, const char *heading)
{
	json_t *cause;
	size_t i;

	print_heading(causes, heading);
	json_array_foreach(causes, i, cause) {
		const char *code = text_of(cause, "code", "MIGRATION_REFUSED");
		MG_AUTO_BUFFER line = { 0 };

		add_cause(&line, cause);
		if (strcmp(code, "MIGRATION_REFUSED") != 0)
			mg_buffer_printf(&line, " (%s)", code);
		print_line("  %s", checked(&line));
		print_tenants(cause);
	}
}

void
summary_tenant(const json_t *entry)
{
	const char *result = text_of(entry, "result", ""), *tenant = text_of(entry, "tenant", "");
	const json_t *error = json_object_get(entry, "error");
	MG_AUTO_BUFFER cause = { 0 };

	if (json_is_object(error)) {
		add_cause(&cause, error);
		print_line("%s: %s: %s", tenant,
		    strcmp(result, "left_out") == 0 ? "left out" : result, checked(&cause));
	} else if (strcmp(result, "migrated") == 0 || strcmp(result, "adopted") == 0) {
		print_line("%s: %s -> %s (%s)", tenant, text_of(entry, "from", "none"),
		    text_of(entry, "version", "none"),
		    display_duration(member_number(entry, "elapsed_ms")).text);
	}
}

static void
print_files(const json_t *files)
{
	if (json_array_size(files) == 0)
		return;
	show_table(stdout,
	    FIELDS({ "FILE", "file", FIELD_PLAIN }, { "TENANTS", "applied", FIELD_PLAIN },
		{ "TOTAL", "total_ms", FIELD_DURATION },
		{ "LONGEST", "longest_ms", FIELD_DURATION }, { "ON", "slowest", FIELD_PLAIN }),
	    files);
}

static void
add_warning(struct mg_buffer *out, const json_t *warning)
{
	const char *column = text_of(warning, "column", NULL);
	const char *table = text_of(warning, "table", NULL);

	add_cause(out, warning);
	if (table != NULL && column != NULL)
		mg_buffer_printf(out, "drops column %s.%s, which holds data", table, column);
	else if (table != NULL)
		mg_buffer_printf(out, "drops table %s, which holds data", table);
	else
		mg_buffer_printf(out, "%sholds up other writes, for %s on %s",
		    strcmp(text_of(warning, "kind", ""), MG_WARNING_CHECK) == 0
			? "its check of foreign keys "
			: "",
		    display_duration(member_number(warning, "longest_ms")).text,
		    text_of(warning, "slowest", ""));
}

static void
print_warnings(const json_t *warnings)
{
	json_t *warning;
	size_t i;

	print_heading(warnings, "Warnings:");
	json_array_foreach(warnings, i, warning) {
		struct mg_buffer line = { 0 };

		add_warning(&line, warning);
		print_line("  %s", checked(&line));
		print_tenants(warning);
		mg_buffer_free(&line);
	}
}

static void
print_stop(const json_t *report)
{
	for (size_t i = 0; i < sizeof stops / sizeof *stops; i++)
		if (strcmp(text_of(report, "stopped", ""), stops[i].key) == 0)
			print_line("%s", stops[i].words);
}

static void
print_cancelled(const json_t *tenants)
{
	json_t *cancelled = must(json_array()), *entry;
	size_t i;

	json_array_foreach(tenants, i, entry)
		if (strcmp(text_of(entry, "result", ""), "cancelled") == 0)
			json_array_append(cancelled, entry);
	print_heading(cancelled, "Cancelled:");
	json_array_foreach(cancelled, i, entry) {
		const char *file = text_of(json_object_get(entry, "error"), "file", NULL);

		print_line("  %s, at version %s%s%s", text_of(entry, "tenant", ""),
		    text_of(entry, "version", "none"), file != NULL ? ", during " : "",
		    file != NULL ? file : "");
	}
	json_decref(cancelled);
}

void
summary_run(const json_t *report)
{
	const json_t *counts = json_object_get(report, "counts");
	const json_t *tenants = json_object_get(report, "tenants");
	bool dry_run = json_is_true(json_object_get(report, "dry_run"));
	size_t total = json_array_size(tenants);
	MG_AUTO_BUFFER line = { 0 };

	print_files(json_object_get(report, "files"));
	print_warnings(json_object_get(report, "warnings"));
	print_causes(json_object_get(report, "failures"), "Failed:");
	print_causes(json_object_get(report, "left_out"), "Left out:");
	print_cancelled(tenants);
	for (size_t i = 0; i < sizeof results / sizeof *results; i++)
		if (member_number(counts, results[i].key) > 0)
			mg_buffer_printf(&line, "%s%lld %s", line.length > 0 ? ", " : "",
			    member_number(counts, results[i].key),
			    dry_run ? results[i].dry_words : results[i].words);
	if (member_number(counts, "current") < (long long)total)
		putchar('\n');
	print_line("%zu tenant%s in %s: %s.", total, plural(total),
	    display_duration(member_number(report, "elapsed_ms")).text, checked(&line));
	if (member_number(counts, "ahead") > 0)
		print_line("\"migrate up\" never goes back; \"mgctl migrate down\" does.");
	if (dry_run)
		print_line("This was a dry run: nothing was changed.");
	print_stop(report);
}

static json_t *
version_row(const json_t *group)
{
	const json_t *tenants = json_object_get(group, "tenants");
	const char *partial = text_of(group, "partial", NULL);
	MG_AUTO_BUFFER version = { 0 }, names = { 0 };

	mg_buffer_puts(&version,
	    json_is_true(json_object_get(group, "unmanaged")) ? "no ledger"
							      : text_of(group, "version", "none"));
	if (partial != NULL)
		mg_buffer_printf(&version, " and part of %s", partial);
	add_names(&names, tenants, NAMES_IN_TABLE);
	return must(json_pack("{ss sI sI ss}", "version", checked(&version), "count",
	    (json_int_t)json_array_size(tenants), "pending", member_number(group, "pending"),
	    "names", checked(&names)));
}

void
summary_status(const json_t *report)
{
	const json_t *drift = json_object_get(report, "drift"),
		     *texts = json_object_get(report, "texts");
	json_t *rows = must(json_array()), *group;
	size_t i;

	json_array_foreach(json_object_get(report, "versions"), i, group)
		json_array_append_new(rows, version_row(group));
	print_line("The latest version is %s.", text_of(report, "target", "none"));
	show_table(stdout,
	    FIELDS({ "VERSION", "version", FIELD_PLAIN }, { "TENANTS", "count", FIELD_PLAIN },
		{ "PENDING", "pending", FIELD_PLAIN }, { "NAMES", "names", FIELD_PLAIN }),
	    rows);
	json_decref(rows);
	print_heading(drift, "Drifted from the usual schema of their version:");
	json_array_foreach(drift, i, group) {
		print_line("  at version %s", text_of(group, "version", "none"));
		print_tenants(group);
		print_names("extra: ", json_object_get(group, "extra"));
		print_names("missing: ", json_object_get(group, "missing"));
		print_names("different: ", json_object_get(group, "different"));
	}
	print_heading(texts, "Applied with different texts:");
	json_array_foreach(texts, i, group) {
		print_line("  %s, %s (checksum %.*s)", text_of(group, "file", ""),
		    json_is_true(json_object_get(group, "present")) ? "as it is now"
								    : "another text",
		    CHECKSUM_SHOWN, text_of(group, "checksum", ""));
		print_tenants(group);
	}
	print_causes(json_object_get(report, "refusals"), "\"migrate up\" would refuse:");
	print_causes(json_object_get(report, "failures"), "Could not be read:");
	print_causes(json_object_get(report, "left_out"), "Left out:");
	print_stop(report);
}
