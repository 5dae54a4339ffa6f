#include "tools/libmg/handle/handle.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/api/id.h"
#include "tools/libmg/clock.h"
#include "tools/libmg/outcome.h"

const char *
mgc_version(void)
{
	return MG_VERSION;
}

struct mgc_db *
handle_retain(struct mgc_db *db)
{
	db->references++;
	return db;
}

void
handle_release(struct mgc_db *db)
{
	while (db != NULL && --db->references == 0) {
		struct mgc_db *parent = db->parent;

		session_drop_blocks(db, NULL);
		if (parent == NULL) {
			pthread_cond_destroy(&db->family->left);
			pthread_mutex_destroy(&db->family->lock);
			free(db->family);
		}
		free(db);
		db = parent;
	}
}

bool
handle_closed(const struct mgc_db *db)
{
	while (db != NULL && !db->closed)
		db = db->parent;
	return db != NULL;
}

int64_t
mgc_default_timeout(const struct mgc_db *db)
{
	int64_t timeout_ms = 0;

	for (; db != NULL; db = db->parent)
		timeout_ms = timeout_min(timeout_ms, db->default_timeout_ms);
	return timeout_ms;
}

static void
count_in(struct mgc_db *db)
{
	for (; db != NULL; db = db->parent)
		db->inside++;
}

bool
handle_enter(struct mgc_db *db, struct mgc_outcome *outcome)
{
	bool open;

	if (db->family->pid != getpid())
		return outcome_fail(outcome, MGC_USAGE, "CLOSED",
		    "the handle was opened before a fork; open another in this process");
	pthread_mutex_lock(&db->family->lock);
	if ((open = !handle_closed(db)))
		count_in(db);
	pthread_mutex_unlock(&db->family->lock);
	return open || outcome_fail(outcome, MGC_USAGE, "CLOSED", "the handle is closed");
}

void
handle_leave(struct mgc_db *db)
{
	struct family *family = db->family;

	pthread_mutex_lock(&family->lock);
	for (; db != NULL; db = db->parent)
		db->inside--;
	pthread_cond_broadcast(&family->left);
	pthread_mutex_unlock(&family->lock);
}

static bool
set_tenant(struct mgc_db *db, const char *name, struct mgc_outcome *outcome)
{
	if (name == NULL || !mg_tenant_name_valid(name))
		return outcome_usage(outcome, "a tenant's name is " MG_TENANT_NAME_RULE);
	snprintf(db->prefix, sizeof db->prefix, "/t/%s", name);
	return true;
}

static bool
check_options(const char *target, const struct mgc_options *options, struct mgc_outcome *outcome)
{
	if (target == NULL || *target == '\0')
		return outcome_usage(outcome, "name a data directory or a URL");
	if (options->default_timeout_ms < 0 || options->transport_timeout_ms < 0)
		return outcome_usage(outcome, "a timeout must not be negative");
	return true;
}

struct mgc_db *
mgc_open(const char *target, const struct mgc_options *options, struct mgc_outcome *outcome)
{
	static const struct mgc_options defaults;
	struct mgc_db *db = calloc(1, sizeof *db);
	struct family *family = calloc(1, sizeof *family);

	outcome_clear(outcome);
	options = options != NULL ? options : &defaults;
	if (db == NULL || family == NULL) {
		outcome_no_memory(outcome);
	} else if (check_options(target, options, outcome) &&
	    (options->tenant == NULL || set_tenant(db, options->tenant, outcome))) {
		if (server_open(&family->server, target, options, outcome)) {
			pthread_mutex_init(&family->lock, NULL);
			pthread_cond_init(&family->left, NULL);
			family->pid = getpid();
			family->transport_timeout_ms = options->transport_timeout_ms;
			db->family = family;
			db->default_timeout_ms = options->default_timeout_ms;
			return handle_retain(db);
		}
		server_close(&family->server);
	}
	receipt_unrun(&outcome->receipt, "");
	free(family);
	free(db);
	return NULL;
}

bool
mgc_created(const struct mgc_db *db)
{
	return db->family->server.embedded.created;
}

struct mgc_db *
handle_derive(struct mgc_db *parent, struct mgc_outcome *outcome)
{
	struct mgc_db *db = NULL;

	if (*parent->session_id != '\0') {
		outcome_usage(outcome, "a session has no tenants or sessions of its own");
	} else if ((db = calloc(1, sizeof *db)) == NULL) {
		outcome_no_memory(outcome);
	} else {
		db->family = parent->family;
		db->parent = handle_retain(parent);
		TEXT_SET(db->prefix, parent->prefix);
		handle_retain(db);
	}
	return db;
}

struct mgc_db *
mgc_tenant(struct mgc_db *parent, const char *name, struct mgc_outcome *outcome)
{
	struct mgc_db *db;

	outcome_clear(outcome);
	if (!handle_enter(parent, outcome))
		return NULL;
	db = handle_derive(parent, outcome);
	handle_leave(parent);
	if (db == NULL || set_tenant(db, name, outcome))
		return db;
	handle_release(db);
	return NULL;
}

void
mgc_set_default_timeout(struct mgc_db *db, int64_t timeout_ms)
{
	db->default_timeout_ms = timeout_ms > 0 ? timeout_ms : 0;
}

/* A session that is this handle or descends from it. */
static struct mgc_db *
find_session(const struct mgc_db *db)
{
	struct mgc_db *session;

	LIST_FOREACH(session, &db->family->sessions, link)
		for (const struct mgc_db *up = session; up != NULL; up = up->parent)
			if (up == db)
				return session;
	return NULL;
}

/* Calls that are under way see the flag at their next tick, and end. */
void
mgc_close(struct mgc_db *db)
{
	struct mgc_db *session;
	struct family *family;
	bool last;

	if (db == NULL || (family = db->family)->pid != getpid())
		return;
	pthread_mutex_lock(&family->lock);
	db->closed = true;
	for (;;) {
		while (db->inside > 0)
			pthread_cond_wait(&family->left, &family->lock);
		if ((session = find_session(db)) == NULL)
			break;
		LIST_REMOVE(session, link);
		count_in(handle_retain(session));
		pthread_mutex_unlock(&family->lock);
		session_end(session);
		handle_leave(session);
		handle_release(session);
		pthread_mutex_lock(&family->lock);
	}
	if ((last = db->parent == NULL && !family->server_closed)) {
		family->server_closed = true;
		count_in(db);
	}
	pthread_mutex_unlock(&family->lock);
	if (last) {
		/* Outside the lock, since it may wait for a private mgd to exit. */
		server_close(&family->server);
		handle_leave(db);
	}
}

void
mgc_free(struct mgc_db *db)
{
	/* After a fork, a thread that no longer exists may hold its locks. */
	if (db == NULL || db->family->pid != getpid())
		return;
	mgc_close(db);
	handle_release(db);
}

static bool
while_open(struct exchange *exchange)
{
	return !handle_closed(exchange->arg);
}

struct exchange
handle_exchange(struct mgc_db *db, const char *method, const char *path)
{
	int64_t timeout_ms = db->family->transport_timeout_ms;

	return (struct exchange){ .method = method,
		.prefix = db->prefix,
		.path = path,
		.deadline_ns = deadline_after(timeout_ms != 0 ? timeout_ms : CONTROL_TIMEOUT_MS),
		.tick = while_open,
		.arg = db };
}
