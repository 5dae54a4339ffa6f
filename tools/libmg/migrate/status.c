/* Where the tenants stand: their versions, the texts that they ran, and whose schema has drifted.
 */
#include <stdlib.h>

#include "protocol/api/json.h"
#include "protocol/api/migration.h"
#include "tools/libmg/migrate/visit.h"

/* Keeps one copy of each schema, without the tables in which other tools kept their ledgers. */
static bool
keep_schema(struct visitor *visitor, json_t *schema)
{
	struct mgc_migrate *run = visitor->run;
	json_t *definition;
	const char *object;
	struct mg_id hash;
	void *next;
	char *text;
	bool ok;

	json_object_foreach_safe(schema, next, object, definition) if (baseline_owns(object))
	    json_object_del(schema, object);
	if ((text = json_dumps(schema, JSON_COMPACT)) == NULL)
		return outcome_no_memory(&visitor->outcome);
	hash = mg_id_hash(text, strlen(text));
	free(text);
	visitor->visit->schema = mg_id_format(&hash);
	pthread_mutex_lock(&run->lock);
	ok = json_object_set(run->schemas, visitor->visit->schema.text, schema) == 0;
	pthread_mutex_unlock(&run->lock);
	return ok || outcome_no_memory(&visitor->outcome);
}

bool
status_visit(struct visitor *visitor)
{
	json_t *answer = visit_read(visitor, true);
	bool ok = answer != NULL && keep_schema(visitor, json_object_get(answer, "schema"));
	struct visit *visit = visitor->visit;

	json_decref(answer);
	if (!ok)
		return false;
	visit_usual(visitor->run, visit->plan);
	visit->result = visit->plan->count > 0 ? RESULT_BEHIND : RESULT_CURRENT;
	return true;
}

static bool
was_read(const struct visit *visit)
{
	return visit->result == RESULT_CURRENT || visit->result == RESULT_BEHIND;
}

static bool
is_unmanaged(const struct plan *plan)
{
	return strcmp(plan->state.text, MG_LEDGER_UNMANAGED) == 0;
}

/* Tenants with one position have had the same migrations, and so should have one schema. */
static struct mg_id_text
position_of(const struct plan *plan)
{
	struct mg_buffer text = { 0 };
	struct mg_id hash;

	mg_buffer_printf(&text, "%s %zu %s", plan->version != NULL ? plan->version : "",
	    plan->count, plan->partial != NULL || is_unmanaged(plan) ? plan->state.text : "");
	hash = mg_id_hash(text.failed ? "" : text.data, text.failed ? 0 : text.length);
	mg_buffer_free(&text);
	return mg_id_format(&hash);
}

static int
newest_first(const void *left, const void *right, void *set)
{
	const struct plan *a = (*(struct visit *const *)left)->plan;
	const struct plan *b = (*(struct visit *const *)right)->plan;
	int order = a->version != NULL && b->version != NULL
	    ? set_compare(set, b->version, a->version)
	    : (a->version == NULL) - (b->version == NULL);

	if (order == 0)
		order = is_unmanaged(a) - is_unmanaged(b);
	if (order == 0)
		order = (a->count > b->count) - (a->count < b->count);
	return order != 0 ? order : (a->partial == NULL) - (b->partial == NULL);
}

/* Counts the schemas of each position, and keeps the commonest as its "usual". */
static bool
count_schema(json_t *positions, const struct visit *visit)
{
	struct mg_id_text key = position_of(visit->plan);
	json_t *counts = json_object_get(positions, key.text);
	const char *usual;
	json_int_t count;

	if (counts == NULL && json_object_set_new(positions, key.text, counts = json_object()) != 0)
		return false;
	count = json_integer_value(json_object_get(counts, visit->schema.text)) + 1;
	usual = json_string_value(json_object_get(counts, "usual"));
	if ((usual == NULL || count > json_integer_value(json_object_get(counts, usual))) &&
	    json_object_set_new(counts, "usual", json_string(visit->schema.text)) != 0)
		return false;
	return json_object_set_new(counts, visit->schema.text, json_integer(count)) == 0;
}

/* The objects of one schema that the other lacks; or with "altered", that it defines otherwise. */
static json_t *
list_differences(json_t *schema, const json_t *other, bool altered)
{
	json_t *list = json_array(), *definition;
	const char *object;

	json_object_foreach(schema, object, definition) {
		json_t *theirs = json_object_get(other, object);

		if (altered ? theirs != NULL && !json_equal(definition, theirs) : theirs == NULL)
			json_array_append_new(list, json_string(object));
	}
	return list;
}

static void
add_drift(struct mgc_migrate *run, json_t *list, json_t *groups, const json_t *positions,
    struct visit *visit)
{
	struct mg_id_text position = position_of(visit->plan);
	const char *usual_key =
	    json_string_value(json_object_get(json_object_get(positions, position.text), "usual"));
	char key[2 * sizeof position.text];
	json_t *own, *usual;

	if (usual_key == NULL || strcmp(usual_key, visit->schema.text) == 0)
		return;
	visit->drifted = true;
	own = json_object_get(run->schemas, visit->schema.text);
	usual = json_object_get(run->schemas, usual_key);
	snprintf(key, sizeof key, "%s%s", position.text, visit->schema.text);
	report_group(list, groups, key,
	    json_object_get(groups, key) != NULL
		? NULL
		: json_pack("{ss? so so so}", "version", visit->version, "extra",
		      list_differences(own, usual, false), "missing",
		      list_differences(usual, own, false), "different",
		      list_differences(own, usual, true)),
	    visit);
}

static bool
add_versions(struct mgc_migrate *run, struct visit **visits, size_t count, json_t *report)
{
	json_t *versions = json_array(), *drift = json_array(), *refusals = json_array();
	json_t *groups = json_object(), *positions = json_object();
	bool ok = true;

	for (size_t i = 0; ok && i < count; i++)
		ok = count_schema(positions, visits[i]);
	for (size_t i = 0; ok && i < count; i++) {
		const struct plan *plan = visits[i]->plan;
		char key[2 * MG_MESSAGE_SIZE];

		report_group(versions, groups, position_of(plan).text,
		    json_pack("{ss? sb ss? sI}", "version", plan->version, "unmanaged",
			is_unmanaged(plan), "partial", plan->partial, "pending",
			(json_int_t)plan->count),
		    visits[i]);
		add_drift(run, drift, groups, positions, visits[i]);
		if (plan->refusal.code == MG_OK)
			continue;
		snprintf(key, sizeof key, "%s%s", plan->refusal.message,
		    plan->refused != NULL ? plan->refused : "");
		report_group(refusals, groups, key,
		    json_pack("{ss? so}", "file", plan->refused, "message",
			mg_json_text(plan->refusal.message)),
		    visits[i]);
	}
	json_decref(groups);
	json_decref(positions);
	return json_object_update_new(report,
		   json_pack("{so so so}", "versions", versions, "drift", drift, "refusals",
		       refusals)) == 0 &&
	    ok;
}

/* If any tenant ran another text of the migration than the present one: who ran which. */
static void
add_texts(json_t *list, const struct migration_set *set, size_t index, struct visit **visits,
    size_t count)
{
	const struct migration *migration = &set->all[index];
	struct mg_id_text present = mg_id_format(&migration->checksum);
	bool varies = false;
	json_t *groups;

	for (size_t i = 0; i < count && !varies; i++)
		varies = plan_ran_another(visits[i]->plan, index);
	if (!varies)
		return;
	groups = json_object();
	for (size_t i = 0; i < count; i++) {
		const struct plan *plan = visits[i]->plan;
		bool another = plan_ran_another(plan, index);
		const char *ran = another ? plan->ran[index] : present.text;

		if (plan->ran[index] != NULL)
			report_group(list, groups, ran,
			    json_pack("{ss ss ss sb}", "version", migration->version, "file",
				migration->name, "checksum", ran, "present", !another),
			    visits[i]);
	}
	json_decref(groups);
}

bool
status_report(struct mgc_migrate *run, json_t *report)
{
	struct visit **visits = calloc((size_t)run->total + 1, sizeof(struct visit *)), *visit;
	json_t *texts = json_array();
	size_t count = 0;
	bool ok = json_object_set_new(report, "texts", texts) == 0 && visits != NULL;

	STAILQ_FOREACH(visit, &run->visits, link)
		if (ok && was_read(visit))
			visits[count++] = visit;
	for (size_t i = 0; ok && i < run->set.versioned; i++)
		add_texts(texts, &run->set, i, visits, count);
	if (ok) {
		qsort_r(visits, count, sizeof(struct visit *), newest_first, &run->set);
		ok = add_versions(run, visits, count, report);
	}
	free(visits);
	return ok;
}
