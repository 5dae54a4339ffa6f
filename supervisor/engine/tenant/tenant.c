#include "supervisor/engine/tenant/tenant.h"

#include <bsd/string.h>
#include <stdio.h>
#include <stdlib.h>

#include "protocol/system/datadir.h"
#include "supervisor/engine/query/scheduler.h"
#include "supervisor/process/pool.h"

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

bool
tenants_open(struct server *server, struct mg_error *error)
{
	server->tenants = calloc(1, sizeof *server->tenants);
	return server->tenants != NULL || mg_fail_errno(error, "could not set up the tenants");
}

static struct tenant *
tenant_new(struct server *server, const struct mg_id *id, const char *name, json_t *overrides,
    struct mg_error *error)
{
	struct tenant *tenant = calloc(1, sizeof *tenant);

	if (tenant == NULL) {
		mg_fail_errno(error, "could not add tenant \"%s\"", name);
		return NULL;
	}
	tenant->server = server;
	tenant->id = *id;
	tenant->references = 1;
	strlcpy(tenant->name, name, sizeof tenant->name);
	TAILQ_INIT(&tenant->queries);
	TAILQ_INIT(&tenant->admission.waiting);
	TAILQ_INIT(&tenant->workers.spares);
	TAILQ_INIT(&tenant->workers.starting);
	TAILQ_INIT(&tenant->turn.waiting);
	TAILQ_INIT(&tenant->settling.queries);
	if (!tenant_configure(tenant, overrides, error)) {
		free(tenant);
		return NULL;
	}
	return tenant;
}

struct tenant *
tenant_add(struct server *server, const struct mg_id *id, const char *name, json_t *overrides,
    struct mg_error *error)
{
	struct tenant *tenant;

	if (tenant_find(server, name) != NULL || tenant_find_id(server, id) != NULL) {
		mg_fail(error, MG_QUERY_FAILED, "tenant \"%s\" exists already", name);
		return NULL;
	}
	if ((tenant = tenant_new(server, id, name, overrides, error)) == NULL)
		return NULL;
	snprintf(tenant->directory, sizeof tenant->directory, "%s/%s", MG_DIR_TENANTS, name);
	RB_INSERT(name_tree, &server->tenants->by_name, tenant);
	RB_INSERT(id_tree, &server->tenants->by_id, tenant);
	server->tenants->count++;
	tenant->listed = true;
	return tenant;
}

struct tenant *
tenant_scratch(struct server *server, const char *name, const char *directory, json_t *overrides,
    struct mg_error *error)
{
	const struct tenant *original = tenant_find(server, name);
	/* With the original's id, that tenant's admin can see and cancel the work on its copy. */
	struct mg_id id = original != NULL ? original->id : mg_id_random();
	struct tenant *tenant = tenant_new(server, &id, name, overrides, error);

	if (tenant != NULL) {
		tenant->scratch = true;
		strlcpy(tenant->directory, directory, sizeof tenant->directory);
	}
	return tenant;
}

void
tenant_unlist(struct tenant *tenant)
{
	struct tenants *tenants = tenant->server->tenants;

	RB_REMOVE(name_tree, &tenants->by_name, tenant);
	RB_REMOVE(id_tree, &tenants->by_id, tenant);
	tenants->count--;
	tenant->listed = false;
	tenant_unref(tenant);
}

int
tenants_count(struct server *server)
{
	return server->tenants->count;
}

struct tenant *
tenant_find(struct server *server, const char *name)
{
	struct tenant key;

	if (strlcpy(key.name, name, sizeof key.name) >= sizeof key.name)
		return NULL;
	return RB_FIND(name_tree, &server->tenants->by_name, &key);
}

struct tenant *
tenant_find_id(struct server *server, const struct mg_id *id)
{
	struct tenant key;

	key.id = *id;
	return RB_FIND(id_tree, &server->tenants->by_id, &key);
}

struct tenant *
tenant_next(struct server *server, struct tenant *tenant)
{
	struct name_tree *tree = &server->tenants->by_name;

	return tenant == NULL ? RB_MIN(name_tree, tree) : RB_NEXT(name_tree, tree, tenant);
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
	free(tenant->move);
	free(tenant);
}

bool
tenant_configure(struct tenant *tenant, json_t *overrides, struct mg_error *error)
{
	struct server *server = tenant->server;
	struct settings settings;

	if (!settings_for_tenant(&server->config.settings, overrides, &settings, error))
		return false;
	json_incref(overrides);
	json_decref(tenant->overrides);
	tenant->overrides = overrides;
	if (memcmp(&settings, &tenant->settings, sizeof settings) != 0)
		pool_retire(tenant);
	tenant->settings = settings;
	scheduler_wake(server->scheduler);
	return true;
}
