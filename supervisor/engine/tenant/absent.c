#include "supervisor/engine/tenant/absent.h"

#include <bsd/string.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "protocol/system/datadir.h"
#include "supervisor/base/log.h"
#include "supervisor/engine/history/history.h"
#include "supervisor/store/remote/remote.h"

#define BACKGROUND_FETCHES 3
#define FIRST_RETRY_MS 1000
#define LAST_RETRY_MS 600000

struct fetching {
	struct fetch fetch;
	struct tenant *tenant;
	bool begun;
	STAILQ_HEAD(, absent_waiter) waiters;
	LIST_ENTRY(fetching) link;
};

struct absences {
	struct engine *engine;
	int absent, in_background;
	LIST_HEAD(, fetching) fetches;
	struct mg_buffer ids; /* of those that were absent at the start */
	size_t next; /* an offset in that */
	struct event step, again;
	int64_t retry_ms, began_ns;
	struct mg_id last_failure; /* its hash, so that not every query logs it again */
};

static struct tenant *
next_absent(struct absences *all)
{
	while (all->next < all->ids.length) {
		struct tenant *tenant =
		    tenant_find_id(all->engine, (const struct mg_id *)(all->ids.data + all->next));

		all->next += sizeof(struct mg_id);
		if (tenant != NULL && tenant->absent &&
		    (!tenant->closed || tenant->closing != NULL))
			return tenant;
	}
	return NULL;
}

bool
absent_lives_here(void *engine, const struct mg_id *id)
{
	const struct tenant *tenant = tenant_find_id(engine, id);

	return tenant != NULL && tenant_move_state(tenant) != MOVE_MOVED &&
	    tenant_move_state(tenant) != MOVE_EXPECTED;
}

static void
mark_present(struct tenant *tenant)
{
	struct absences *all = tenant->engine->absences;

	if (!tenant->absent)
		return;
	tenant->absent = false;
	tenant->disk.known = false;
	all->absent--;
	event_active(&all->step, EV_TIMEOUT, 0);
}

void
absent_check(struct tenant *tenant)
{
	if (tenant->absent &&
	    (!absent_lives_here(tenant->engine, &tenant->id) || folder_exists(tenant->directory)))
		mark_present(tenant);
}

static void
on_fetched(struct fetch *fetch, const struct mg_error *cause)
{
	struct fetching *own = CONTAINER_OF(fetch, struct fetching, fetch);
	struct tenant *tenant = own->tenant;
	struct absences *all = tenant->engine->absences;
	struct absent_waiter *waiter, *next;
	struct mg_error error;
	struct mg_id hash;

	LIST_REMOVE(own, link);
	all->in_background -= !fetch->urgent;
	event_active(&all->step, EV_TIMEOUT, 0);
	if (cause == NULL) {
		mark_present(tenant);
	} else {
		mg_fail(&error, MG_QUERY_FAILED,
		    "tenant \"%s\" could not be fetched from the archive: %s", tenant->name,
		    cause->message);
		hash = mg_id_hash(error.message, strlen(error.message));
		if (!fetch->urgent || !mg_id_equal(&hash, &all->last_failure))
			log_event("fetch-failed", "tenant=%s: %s", tenant->name, cause->message);
		all->last_failure = hash;
	}
	history_fetched(tenant, cause != NULL ? &error : NULL);
	STAILQ_FOREACH_SAFE(waiter, &own->waiters, link, next)
		waiter->done(waiter, cause != NULL ? &error : NULL);
	json_decref(fetch->row.settings);
	free(own);
	tenant_unref(tenant);
}

/* If it cannot begin, a later step tries again. */
static void
begin(struct fetching *own, bool urgent)
{
	struct engine *engine = own->tenant->engine;

	if (own->begun)
		return;
	own->fetch.urgent = urgent;
	if ((own->begun = remote_fetch(engine->remote, &own->fetch)))
		engine->absences->in_background += !urgent;
	else
		timer_ensure_ms(&engine->absences->again, FIRST_RETRY_MS);
}

/* NULL without memory. */
static struct fetching *
fetching_of(struct tenant *tenant)
{
	struct absences *all = tenant->engine->absences;
	struct fetching *own;
	struct tenant_row *row;

	LIST_FOREACH(own, &all->fetches, link)
		if (own->tenant == tenant)
			return own;
	if ((own = malloc(sizeof *own)) == NULL)
		return NULL;
	*own = (struct fetching){ { .done = on_fetched }, tenant_ref(tenant),
		.waiters = STAILQ_HEAD_INITIALIZER(own->waiters) };
	row = &own->fetch.row;
	*row = (struct tenant_row){ .id = tenant->id,
		.suspended = tenant->suspended || tenant->move != NULL,
		.settings =
		    tenant->overrides != NULL ? json_deep_copy(tenant->overrides) : json_object() };
	strlcpy(row->name, tenant->name, sizeof row->name);
	LIST_INSERT_HEAD(&all->fetches, own, link);
	return own;
}

bool
absent_wait(struct tenant *tenant, struct absent_waiter *waiter, bool urgent)
{
	struct fetching *own = fetching_of(tenant);

	if (own == NULL)
		return false;
	if (waiter != NULL)
		STAILQ_INSERT_TAIL(&own->waiters, waiter, link);
	if (urgent)
		begin(own, true);
	else
		event_active(&tenant->engine->absences->step, EV_TIMEOUT, 0);
	return true;
}

static void
finish_fetching(struct absences *all)
{
	if (all->ids.length > 0)
		log_event("fetched", "tenants=%zu ms=%lld", all->ids.length / sizeof(struct mg_id),
		    (long long)((mg_now_ns() - all->began_ns) / MG_NS_PER_MS));
	mg_buffer_free(&all->ids);
	remote_fetched_all(all->engine->remote);
}

/* Those that fail are tried again in the next walk. */
EVENT_CALLBACK(on_step, arg)
{
	struct absences *all = arg;
	struct tenant *tenant;
	struct fetching *own;

	LIST_FOREACH(own, &all->fetches, link)
		if (all->in_background < BACKGROUND_FETCHES)
			begin(own, false);
	while (all->engine->lifecycle < LIFECYCLE_DRAINING &&
	    all->in_background < BACKGROUND_FETCHES && (tenant = next_absent(all)) != NULL &&
	    (own = fetching_of(tenant)) != NULL)
		begin(own, false);
	if (!LIST_EMPTY(&all->fetches))
		return;
	if (all->absent == 0)
		finish_fetching(all);
	else
		timer_ensure_ms(&all->again, all->retry_ms);
}

EVENT_CALLBACK(on_again, arg)
{
	struct absences *all = arg;

	if (all->engine->lifecycle < LIFECYCLE_DRAINING)
		all->retry_ms = MIN(2 * all->retry_ms, LAST_RETRY_MS);
	all->next = 0;
	event_active(&all->step, EV_TIMEOUT, 0);
}

static bool
is_larger(const struct tenant *tenant, const char *name, off_t size)
{
	struct stat file;

	return stat(path_join(tenant->directory, name).text, &file) == 0 && file.st_size > size;
}

static void
look_at(struct absences *all, struct tenant *tenant)
{
	struct remote *remote = all->engine->remote;

	if ((tenant->absent = !folder_exists(tenant->directory))) {
		all->absent++;
		mg_buffer_add(&all->ids, &tenant->id, sizeof tenant->id);
	} else if (!remote_has_files(remote, &tenant->id) &&
	    (is_larger(tenant, MG_FILE_DATABASE, EMPTY_DATABASE_BYTES) ||
		is_larger(tenant, MG_FILE_DATABASE "-wal", 0))) {
		remote_note_found(remote, &tenant->id, tenant_move_state(tenant) == MOVE_ARRIVED);
	}
}

bool
absent_open(struct engine *engine, struct mg_error *error)
{
	struct tenant *tenant = NULL;
	struct absences *all;

	if (engine->remote == NULL)
		return true;
	if ((all = engine->absences = malloc(sizeof *all)) == NULL)
		return mg_fail_errno(error, "could not set up the server");
	*all = (struct absences){ engine, .retry_ms = FIRST_RETRY_MS, .began_ns = mg_now_ns() };
	while ((tenant = tenant_next(engine, tenant)) != NULL)
		if (absent_lives_here(engine, &tenant->id))
			look_at(all, tenant);
	evtimer_assign(&all->step, engine->base, on_step, all);
	evtimer_assign(&all->again, engine->base, on_again, all);
	timer_after_ms(&all->step, 0);
	return !all->ids.failed ||
	    mg_fail(error, MG_OUT_OF_MEMORY, "could not set up the server: out of memory");
}

struct absent_counts
absent_counts(const struct engine *engine)
{
	if (engine->absences == NULL)
		return (struct absent_counts){ 0 };
	return (struct absent_counts){ engine->absences->absent,
		remote_count_unstored(engine->remote) };
}
