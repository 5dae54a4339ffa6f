/* The report of a run, as docs/migrations.md describes it. */
#include <stdlib.h>
#include <sys/param.h>

#include "protocol/api/json.h"
#include "shm/clock.h"
#include "tools/libmg/migrate/visit.h"

#define AS_RESULT_NAME(id, name) [id] = (name),
static const char *const result_names[] = { RESULTS(AS_RESULT_NAME) };

static const char *const action_names[] = {
	[MGC_MIGRATE_UP] = "up",
	[MGC_MIGRATE_STATUS] = "status",
	[MGC_MIGRATE_BASELINE] = "baseline",
	[MGC_MIGRATE_DOWN] = "down",
};

static json_t *
describe_cause(const struct visit *visit)
{
	return json_pack("{ss so ss? so}", "code", visit->failure->code, "message",
	    mg_json_text(visit->failure->message), "file", visit->file, "line",
	    visit->file != NULL && visit->line > 0 ? json_integer(visit->line) : json_null());
}

static json_t *
describe_failure(const struct visit *visit)
{
	const struct mgc_receipt *receipt = &visit->failure->receipt;
	json_t *cause = describe_cause(visit);
	bool queried = *receipt->query_id != '\0';

	if (json_object_update_new(cause,
		json_pack("{ss? so}", "query_id", queried ? receipt->query_id : NULL, "committed",
		    queried && receipt->committed == MGC_COMMITTED_UNKNOWN
			? json_null()
			: json_boolean(receipt->committed == MGC_COMMITTED_YES))) == 0)
		return cause;
	json_decref(cause);
	return NULL;
}

json_t *
report_visit(const struct mgc_migrate *run, const struct visit *visit)
{
	json_t *entry = json_pack("{ss? ss ss? so}", "tenant", visit->tenant, "result",
	    result_names[visit->result], "version", visit->version, "error",
	    visit->failure != NULL ? describe_failure(visit) : json_null());
	json_t *more;

	if (run->action == MGC_MIGRATE_STATUS)
		more = json_pack("{sI ss? sb}", "pending",
		    (json_int_t)(visit->plan != NULL ? visit->plan->count : 0), "schema",
		    *visit->schema.text != '\0' ? visit->schema.text : NULL, "drifted",
		    visit->drifted);
	else
		more = json_pack("{ss? sI sI so}", "from", visit->from, "applied",
		    (json_int_t)visit->applied, "elapsed_ms", (json_int_t)visit->elapsed_ms,
		    "epoch",
		    visit->epoch != EPOCH_UNKNOWN ? json_integer(visit->epoch) : json_null());
	if (json_object_update_new(entry, more) == 0)
		return entry;
	json_decref(entry);
	return NULL;
}

void
report_group(
    json_t *list, json_t *groups, const char *key, json_t *members, const struct visit *visit)
{
	json_t *group = json_object_get(groups, key);

	if (group == NULL && json_object_set_new(members, "tenants", json_array()) == 0 &&
	    json_object_set_nocheck(groups, key, members) == 0 &&
	    json_array_append(list, members) == 0)
		group = members;
	json_array_append_new(json_object_get(group, "tenants"),
	    visit->tenant != NULL ? json_string(visit->tenant) : json_null());
	json_decref(members);
}

/* A message that names the tenant would make a group of each. */
static void
cause_key(const struct visit *visit, struct mg_buffer *key)
{
	bool by_code = outcome_has_code(visit->failure, MG_TENANT_SUSPENDED);

	key->length = 0;
	mg_buffer_printf(key, "%s\n%s\n%d\n%s", visit->failure->code,
	    visit->file != NULL ? visit->file : "", visit->file != NULL ? visit->line : 0,
	    by_code ? "" : visit->failure->message);
}

static json_t *
group_causes(const struct mgc_migrate *run, enum result result)
{
	json_t *list = json_array(), *groups = json_object();
	struct mg_buffer key = { 0 };
	const struct visit *visit;

	STAILQ_FOREACH(visit, &run->visits, link) {
		if (visit->result != result || visit->failure == NULL)
			continue;
		cause_key(visit, &key);
		if (!key.failed)
			report_group(list, groups, key.data, describe_cause(visit), visit);
	}
	mg_buffer_free(&key);
	json_decref(groups);
	return list;
}

static json_t *
or_null(const json_t *object, const char *key)
{
	json_t *member = json_object_get(object, key);

	return member != NULL ? member : json_null();
}

/* The key is the warning as the report has it, without its time. */
void
report_warning(struct visit *visit, const char *file, int line, const json_t *warning)
{
	json_t *said = json_pack("{sO ss so sO sO}", "kind", or_null(warning, "kind"), "file", file,
	    "line", line > 0 ? json_integer(line) : json_null(), "table", or_null(warning, "table"),
	    "column", or_null(warning, "column"));
	char *key = json_dumps(said, JSON_COMPACT);
	json_t *ms = or_null(warning, "ms");

	if (visit->warnings == NULL)
		visit->warnings = json_object();
	if (key != NULL &&
	    json_integer_value(ms) >= json_integer_value(json_object_get(visit->warnings, key)))
		json_object_set(visit->warnings, key, ms);
	json_decref(said);
	free(key);
}

static json_t *
group_warnings(const struct mgc_migrate *run)
{
	json_t *list = json_array(), *groups = json_object(), *ms, *group;
	const struct visit *visit;
	const char *key;

	STAILQ_FOREACH(visit, &run->visits, link) {
		json_object_foreach(visit->warnings, key, ms) {
			report_group(list, groups, key, json_loads(key, 0, NULL), visit);
			group = json_object_get(groups, key);
			if (json_integer_value(ms) >=
			    json_integer_value(json_object_get(group, "longest_ms")))
				json_object_update_new(group,
				    json_pack("{sO ss?}", "longest_ms", ms, "slowest",
					json_is_null(ms) ? NULL : visit->tenant));
		}
	}
	json_decref(groups);
	return list;
}

static json_t *
describe_files(const struct mgc_migrate *run)
{
	json_t *list = json_array();

	for (size_t i = 0; i < run->set.count; i++) {
		const struct file_times *times = &run->times[i];
		const struct migration *file =
		    run->goal.down ? run->set.all[i].down : &run->set.all[i];

		if (times->tenants > 0)
			json_array_append_new(list,
			    json_pack("{ss ss? sI sI sI ss?}", "file", file->name, "version",
				file->version, "applied", (json_int_t)times->tenants, "total_ms",
				(json_int_t)(times->total_ns / MG_NS_PER_MS), "longest_ms",
				(json_int_t)(times->longest_ns / MG_NS_PER_MS), "slowest",
				times->slowest));
	}
	return list;
}

static json_t *
describe_counts(const struct mgc_migrate *run)
{
	json_t *counts = json_object();

	for (int i = 0; i < NRESULTS; i++)
		json_object_set_new(counts, result_names[i], json_integer(run->counts[i]));
	return counts;
}

json_t *
report_run(struct mgc_migrate *run)
{
	size_t end = MIN(run->goal.end, run->set.versioned);
	json_t *tenants = json_array();
	const struct visit *visit;
	json_t *report = json_pack("{ss sb sb ss? ss? sI so so so so so sO}", "action",
	    action_names[run->action], "ok", run->outcome.kind == MGC_OK, "dry_run", run->dry_run,
	    "stopped", run->stopped, "target", end > 0 ? run->set.all[end - 1].version : NULL,
	    "elapsed_ms", (json_int_t)((mg_now_ns() - run->started_ns) / MG_NS_PER_MS), "counts",
	    describe_counts(run), "failures", group_causes(run, RESULT_FAILED), "left_out",
	    group_causes(run, RESULT_LEFT_OUT), "files", describe_files(run), "warnings",
	    group_warnings(run), "tenants", tenants);
	bool ok =
	    report != NULL && (run->action != MGC_MIGRATE_STATUS || status_report(run, report));

	STAILQ_FOREACH(visit, &run->visits, link)
		ok = ok && json_array_append_new(tenants, report_visit(run, visit)) == 0;
	json_decref(tenants);
	if (ok)
		return report;
	json_decref(report);
	return NULL;
}
