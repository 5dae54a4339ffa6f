#include "supervisor/engine/tenant/tenant.h"

#include <bsd/string.h>
#include <stdio.h>
#include <stdlib.h>

#include "protocol/system/datadir.h"
#include "supervisor/engine/commit/checkpoint.h"
#include "supervisor/engine/commit/cover.h"
#include "supervisor/engine/commit/intent.h"
#include "supervisor/engine/commit/replicate.h"
#include "supervisor/engine/commit/settle.h"
#include "supervisor/engine/commit/turn.h"
#include "supervisor/engine/history/history.h"
#include "supervisor/engine/insight/billing.h"
#include "supervisor/engine/insight/table.h"
#include "supervisor/engine/query/scheduler.h"
#include "supervisor/engine/tenant/absent.h"
#include "supervisor/engine/tenant/warm.h"

struct tenants {
	RB_HEAD(name_tree, tenant) by_name;
	RB_HEAD(id_tree, tenant) by_id;
	int count;
};

static int
compare_names(const struct tenant *a, const struct tenant *b)
{
	return strcmp(a->name, b->name);
}

static int
compare_ids(const struct tenant *a, const struct tenant *b)
{
	return mg_id_compare(&a->id, &b->id);
}

RB_GENERATE_INTERNAL(name_tree, tenant, by_name, compare_names, __attribute__((unused)) static)
RB_GENERATE_INTERNAL(id_tree, tenant, by_id, compare_ids, __attribute__((unused)) static)

struct tenants *
tenants_new(void)
{
	return calloc(1, sizeof(struct tenants));
}

static struct tenant *
tenant_new(struct engine *engine, const struct mg_id *id, const char *name, json_t *overrides,
    struct mg_error *error)
{
	const struct tenant *original = tenant_find_id(engine, id);
	struct tenant *tenant = malloc(sizeof *tenant);
	bool made = false;

	if (tenant != NULL) {
		*tenant = (struct tenant){ .engine = engine, .id = *id };
		strlcpy(tenant->name, name, sizeof tenant->name);
		tenant->references = 1;
		tenant->account = original != NULL ? account_ref(original->account)
						   : account_new(engine->account);
		made = tenant->account != NULL && (tenant->queries = queries_new()) != NULL &&
		    (tenant->workers = workers_new(engine->pool, tenant)) != NULL &&
		    (tenant->warmth = warmth_new(tenant)) != NULL &&
		    (tenant->turn = turn_new()) != NULL &&
		    (tenant->intents = intents_new()) != NULL &&
		    (tenant->covers = covers_new(tenant)) != NULL &&
		    (tenant->durable = durable_new(tenant)) != NULL &&
		    (tenant->replica = replica_new(tenant)) != NULL &&
		    (tenant->settling = settling_new(tenant)) != NULL &&
		    (tenant->wal = wal_new()) != NULL;
	}
	if (!made)
		mg_fail_errno(error, "could not add tenant \"%s\"", name);
	else if (tenant_configure(tenant, overrides, error))
		return tenant;
	tenant_unref(tenant);
	return NULL;
}

struct tenant *
tenant_add(struct engine *engine, const struct mg_id *id, const char *name, json_t *overrides,
    struct mg_error *error)
{
	struct tenant *tenant;

	if (tenant_find(engine, name) != NULL || tenant_find_id(engine, id) != NULL) {
		mg_fail(error, MG_QUERY_FAILED, "tenant \"%s\" exists already", name);
		return NULL;
	}
	if ((tenant = tenant_new(engine, id, name, overrides, error)) == NULL)
		return NULL;
	snprintf(tenant->directory, sizeof tenant->directory, "%s/%s", MG_DIR_TENANTS, name);
	if (!history_track(tenant)) {
		mg_fail_errno(error, "could not add tenant \"%s\"", name);
		tenant_unref(tenant);
		return NULL;
	}
	RB_INSERT(name_tree, &engine->tenants->by_name, tenant);
	RB_INSERT(id_tree, &engine->tenants->by_id, tenant);
	engine->tenants->count++;
	return tenant;
}

struct tenant *
tenant_scratch(struct engine *engine, const char *name, const char *directory, json_t *overrides,
    struct mg_error *error)
{
	const struct tenant *original = tenant_find(engine, name);
	/* With the original's id, that tenant's admin can see and cancel the work on its copy. */
	struct mg_id id = original != NULL ? original->id : mg_id_random();
	struct tenant *tenant = tenant_new(engine, &id, name, overrides, error);

	if (tenant != NULL) {
		tenant->scratch = true;
		strlcpy(tenant->directory, directory, sizeof tenant->directory);
	}
	return tenant;
}

void
tenant_unlist(struct tenant *tenant)
{
	struct tenants *tenants = tenant->engine->tenants;

	billing_take_last(tenant);
	RB_REMOVE(name_tree, &tenants->by_name, tenant);
	RB_REMOVE(id_tree, &tenants->by_id, tenant);
	tenants->count--;
	absent_check(tenant);
	tenant_unref(tenant);
}

int
tenants_count(struct engine *engine)
{
	return engine->tenants->count;
}

struct tenant *
tenant_find(struct engine *engine, const char *name)
{
	struct tenant key;

	if (strlcpy(key.name, name, sizeof key.name) >= sizeof key.name)
		return NULL;
	return RB_FIND(name_tree, &engine->tenants->by_name, &key);
}

struct tenant *
tenant_find_id(struct engine *engine, const struct mg_id *id)
{
	struct tenant key;

	key.id = *id;
	return RB_FIND(id_tree, &engine->tenants->by_id, &key);
}

struct tenant *
tenant_next(struct engine *engine, struct tenant *tenant)
{
	struct name_tree *tree = &engine->tenants->by_name;

	return tenant == NULL ? RB_MIN(name_tree, tree) : RB_NEXT(name_tree, tree, tenant);
}

void
tenant_set_parent(struct tenant *tenant, const struct mg_id *id)
{
	const struct tenant *parent;

	tenant->parent = *id;
	if ((parent = tenant_parent(tenant)) == NULL)
		return;
	account_unref(tenant->account);
	tenant->account = account_ref(parent->account);
}

struct account *
tenant_owner_account(const struct tenant *tenant, const struct mg_id *owner)
{
	const struct mg_id both[] = { tenant->id, *owner };
	struct mg_id key = tenant_has_parent(tenant) ? mg_id_hash(both, sizeof both) : *owner;

	return account_of_owner(tenant->account, &key);
}

int64_t
tenant_cpu_ns(const struct tenant *tenant)
{
	return tenant_has_parent(tenant) ? 0 : tenant->account->cpu_ns;
}

struct tenant *
tenant_parent(const struct tenant *tenant)
{
	return tenant_has_parent(tenant) ? tenant_find_id(tenant->engine, &tenant->parent) : NULL;
}

struct tenant *
tenant_next_clone(const struct tenant *parent, struct tenant *tenant)
{
	do
		tenant = tenant_next(parent->engine, tenant);
	while (tenant != NULL && !mg_id_equal(&tenant->parent, &parent->id));
	return tenant;
}

struct tenant *
tenant_ref(struct tenant *tenant)
{
	tenant->references++;
	return tenant;
}

void
tenant_unref(struct tenant *tenant)
{
	if (tenant == NULL || --tenant->references > 0)
		return;
	json_decref(tenant->overrides);
	history_untrack(tenant);
	insights_clear(tenant);
	disk_forget(tenant);
	account_unref(tenant->account);
	free(tenant->move);
	free(tenant->queries);
	free(tenant->workers);
	free(tenant->warmth);
	free(tenant->turn);
	free(tenant->intents);
	free(tenant->covers);
	free(tenant->durable);
	free(tenant->replica);
	free(tenant->settling);
	free(tenant->wal);
	free(tenant);
}

bool
tenant_configure(struct tenant *tenant, json_t *overrides, struct mg_error *error)
{
	struct engine *engine = tenant->engine;
	const struct tenant *listed = tenant_find_id(engine, &tenant->id);
	struct settings settings;

	if (!settings_for_tenant(engine->settings, overrides, &settings, error))
		return false;
	json_incref(overrides);
	json_decref(tenant->overrides);
	tenant->overrides = overrides;
	if (memcmp(&settings, &tenant->settings, sizeof settings) != 0)
		workers_retire(tenant->workers);
	tenant->settings = settings;
	if ((listed == NULL || listed == tenant) && !tenant_has_parent(tenant))
		tenant->account->weight = settings.weight;
	history_configure(tenant);
	scheduler_retry(engine->scheduler);
	return true;
}

const char *
tenant_state_name(const struct tenant *tenant)
{
	if (tenant->move != NULL)
		return move_state_names[tenant->move->state];
	return tenant->suspended ? "suspended" : "active";
}
