#include "tools/mgctl/sql/fleet.h"

#include <fnmatch.h>
#include <pthread.h>
#include <stdatomic.h>

#include "tools/mgctl/frame/bulk.h"
#include "tools/mgctl/frame/outcome.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/frame/terminal.h"
#include "tools/mgctl/sql/gather.h"

struct fleet {
	struct mgc_request request;
	pthread_mutex_t lock; /* for the rows */
	struct gather *rows;
	atomic_size_t answered, committed, unknown; /* tenants */
};

static bool
is_glob(const char *pattern)
{
	return strpbrk(pattern, "*?[") != NULL;
}

bool
fleet_wanted(const struct call *call)
{
	size_t cursor = 0;
	const char *first = call_next(call, "tenant", &cursor);

	return call_has(call, "all") || call_has(call, "then") ||
	    (first != NULL && (is_glob(first) || call_next(call, "tenant", &cursor) != NULL));
}

/* Adds the names that the pattern chooses, as keys. A plain name needs no listing, and so no admin.
 */
static bool
choose(struct target *target, const char *pattern, json_t **listing, json_t *names)
{
	const json_t *tenant;
	bool matched = false;
	size_t i;

	if (!is_glob(pattern))
		return json_object_set_nocheck(names, pattern, json_null()) == 0;
	if (*listing == NULL &&
	    (*listing = target_request(target, "GET", NULL, "/admin/tenants")) == NULL)
		return false;
	json_array_foreach(*listing, i, tenant) {
		if (fnmatch(pattern, member_text(tenant, "name"), 0) != 0)
			continue;
		must(json_object_set(names, member_text(tenant, "name"), json_null()) == 0 ? names
											   : NULL);
		matched = true;
	}
	if (!matched)
		target->exit_code = report_error("no tenant matches \"%s\"", pattern);
	return matched;
}

static json_t *
choose_tenants(const struct call *call, struct target *target)
{
	json_auto_t *listing = NULL, *names = must(json_object());
	json_t *items, *unused;
	const char *pattern, *name;
	size_t cursor = 0;

	if (call_has(call, "all") && !choose(target, "*", &listing, names))
		return NULL;
	while ((pattern = call_next(call, "tenant", &cursor)) != NULL)
		if (!choose(target, pattern, &listing, names))
			return NULL;
	items = must(json_array());
	json_object_foreach(names, name, unused)
		json_array_append_new(items,
		    must(json_pack("{s:o, s:I}", "name", json_string_nocheck(name), "position",
			(json_int_t)json_array_size(items))));
	return items;
}

static bool
interrupted(void *unused)
{
	(void)unused;
	return interrupt_requested();
}

/* What stands of a failed request belongs in the line that names its tenant. */
static void
describe_commits(struct mgc_outcome *outcome)
{
	MG_AUTO_BUFFER text = { 0 };

	mg_buffer_printf(&text, "%.800s; ", outcome->message);
	receipt_describe(&text, &outcome->receipt);
	if (!text.failed)
		snprintf(outcome->message, sizeof outcome->message, "%s", text.data);
}

static bool
keep_rows(struct fleet *fleet, const json_t *item, const struct mgc_result *result,
    struct mgc_outcome *outcome)
{
	struct mg_error error;
	bool kept;

	pthread_mutex_lock(&fleet->lock);
	kept = gather_add(fleet->rows, (size_t)member_number(item, "position"),
	    member_text(item, "name"),
	    result->table_count > 0 ? result->tables : &(struct mgc_table){ 0 }, &error);
	pthread_mutex_unlock(&fleet->lock);
	if (!kept)
		snprintf(outcome->message, sizeof outcome->message, "%s", error.message);
	return kept;
}

static enum bulk_result
ask_tenant(struct target *target, const json_t *item, void *arg, struct mgc_outcome *outcome)
{
	struct mgc_db *db = mgc_tenant(target->db, member_text(item, "name"), outcome);
	struct fleet *fleet = arg;
	const struct mgc_result *result;
	struct mgc_query *query;
	bool ok;

	if (db == NULL)
		return BULK_FAILED;
	result = mgc_query_run(query = mgc_query_new(db, &fleet->request));
	*outcome = result->outcome;
	ok = outcome->kind == MGC_OK && keep_rows(fleet, item, result, outcome);
	mgc_query_free(query);
	mgc_free(db);
	fleet->answered += ok;
	if (fleet->request.read_only)
		return ok ? BULK_DONE : BULK_FAILED;
	fleet->committed += outcome->receipt.committed == MGC_COMMITTED_YES;
	fleet->unknown += outcome->receipt.committed == MGC_COMMITTED_UNKNOWN;
	if (ok)
		return BULK_DONE;
	if (outcome->receipt.committed != MGC_COMMITTED_NO)
		describe_commits(outcome);
	return outcome->receipt.committed != MGC_COMMITTED_NO ? BULK_PARTLY_DONE : BULK_FAILED;
}

static bool
print_rows(struct fleet *fleet, const struct output *output, const char *then)
{
	struct mg_table table;
	struct mg_error error;

	if (!gather_read(fleet->rows, then, &table, &error)) {
		report_note("%s: %s", then != NULL ? "--then" : "the rows", error.message);
		return false;
	}
	if (!output_table(output, &table))
		return false;
	if (gather_check(fleet->rows, &error))
		return !interrupt_requested();
	report_note(
	    "the output is wrong, since the temporary file could not be read: %s", error.message);
	return false;
}

static int
conclude(const struct call *call, struct fleet *fleet, const struct output *output, size_t total)
{
	const char *then = call_text(call, "then");
	size_t missing = total - fleet->answered;
	bool stopped = interrupt_requested(),
	     withheld = missing > 0 && then != NULL && !call_has(call, "partial");
	bool ok = false;

	/* After a write, the rows say which tenants are done, so even a stopped run prints them. */
	interrupt_catch();
	if (!gather_is_empty(fleet->rows) && !withheld && (!stopped || fleet->committed > 0))
		ok = print_rows(fleet, output, then) && missing == 0;
	if (missing > 0)
		report_note("%zu of %zu tenant%s gave no rows%s", missing, total, plural(total),
		    withheld ? ", so --then was not run; --partial runs it on the rest" : "");
	if (ok)
		return EXIT_OK;
	if (fleet->committed > 0)
		report_note("%zu tenant%s committed; do not run it on all again",
		    (size_t)fleet->committed, plural(fleet->committed));
	if (fleet->unknown > 0)
		return EXIT_UNKNOWN;
	if (fleet->committed > 0)
		return EXIT_PARTIAL;
	return stopped || interrupt_requested() ? EXIT_CANCELLED : EXIT_FAILED;
}

int
fleet_run(const struct call *call, struct target *target, const struct runner *runner,
    const struct script *script)
{
	json_auto_t *tenants = choose_tenants(call, target);
	struct fleet fleet = { .request = runner->request, .lock = PTHREAD_MUTEX_INITIALIZER };
	int code;

	if (tenants == NULL)
		return target->exit_code;
	fleet.request.statement.sql = script->length > 0 ? script->text : "";
	fleet.request.statement.sql_length = script->length;
	fleet.request.read_only = !call_has(call, "write");
	fleet.request.interrupted = interrupted;
	fleet.rows = gather_new();
	bulk_run(call, target,
	    &(struct bulk){
		.doing = "Querying", .items = tenants, .step = ask_tenant, .arg = &fleet });
	code = conclude(call, &fleet, &runner->output, json_array_size(tenants));
	gather_free(fleet.rows);
	return code;
}
