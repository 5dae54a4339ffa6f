#include "supervisor/engine/commit/durable.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/sqlite/vfs.h"
#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"
#include "supervisor/base/log.h"
#include "supervisor/engine/budget/loop.h"
#include "supervisor/engine/commit/intent.h"
#include "supervisor/engine/commit/settle.h"
#include "supervisor/engine/commit/turn.h"
#include "supervisor/engine/tenant/close.h"
#include "supervisor/process/pool.h"

/* On a slow disk a tenant's syncs overlap, evenly spaced, so that a commit does not wait out most
 * of another's sync before its own begins. On a fast one that would only make the groups smaller.
 */
#define LANES 4
#define SLOW_NS MG_NS_PER_MS
#define RETRY_MS 5
#define INDEX_TRIES 1000
#define INDEX_PAUSE_US 200

static const char no_index[] = "no worker has recovered its WAL";

struct syncers {
	struct offload *threads; /* made for the first sync */
	int64_t usual_ns; /* how long one takes */
};

/* One sync at a time. Each has a descriptor of its own, since each is told of a failure once. */
struct lane {
	struct task task;
	struct durable *own;
	int fd; /* -1 while it is closed */
	uint64_t opened; /* it knows of no failure up to this mark */
	bool busy, returned;
	TAILQ_ENTRY(lane) link;

	uint64_t mark;
	int index_fd;
	const char *failure;
	int64_t took_ns;
	struct wal_position position;
};

struct durable {
	struct tenant *tenant; /* referenced while "active" */
	bool active;
	int users; /* requests that may commit */
	uint64_t noted, started, synced, held, passed; /* marks */
	int64_t started_ns;
	struct wal_position position;
	struct lane lanes[LANES];
	int index_fd; /* open with them, if anyone wants positions */
	TAILQ_HEAD(, lane) under_way; /* oldest first */
	TAILQ_HEAD(, durable_waiter) waiters;
	struct event step;
	struct mg_error *stall;
	bool failing; /* until the WAL is fit to be recovered */
	const char *cause; /* of that, until a sync has worked again */
};

struct syncers *
syncers_new(void)
{
	return calloc(1, sizeof(struct syncers));
}

void
syncers_close(struct syncers *syncers)
{
	if (syncers != NULL)
		offload_free(syncers->threads);
}

static void
activate(struct durable *own)
{
	if (!own->active)
		tenant_ref(own->tenant);
	own->active = true;
}

static void
step_soon(struct durable *own)
{
	activate(own);
	event_active(&own->step, EV_TIMEOUT, 0);
}

/* Workers write the folder, so a name there may be a link or a pipe. */
static int
open_file(const struct tenant *tenant, const char *suffix, int mode)
{
	char path[sizeof tenant->directory + sizeof "/" MG_FILE_DATABASE "-wal"];

	snprintf(path, sizeof path, "%s/%s%s", tenant->directory, MG_FILE_DATABASE, suffix);
	return open(path, mode | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static bool
open_files(struct durable *own)
{
	const struct engine *engine = own->tenant->engine;
	int wanted = engine->syncers->usual_ns >= SLOW_NS && own->users > 1 ? LANES : 1;

	activate(own);
	for (struct lane *lane = own->lanes; lane < own->lanes + wanted; lane++) {
		if (lane->fd != -1)
			continue;
		if ((lane->fd = open_file(own->tenant, "-wal", O_RDONLY)) == -1)
			break;
		/* The turn's holder may have written a commit that is not noted yet. */
		lane->opened = lane == own->lanes ? 0 : own->noted + 1;
	}
	if (own->lanes[0].fd != -1 && own->index_fd == -1 && engine->wal_synced != NULL)
		return (own->index_fd = open_file(own->tenant, "-shm", O_RDONLY)) != -1;
	return own->lanes[0].fd != -1;
}

static void
close_file(int *fd)
{
	if (*fd != -1)
		close(*fd);
	*fd = -1;
}

static void
close_files(struct durable *own)
{
	for (size_t i = 0; i < LANES; i++)
		close_file(&own->lanes[i].fd);
	close_file(&own->index_fd);
}

void
durable_enter(struct tenant *tenant)
{
	tenant->durable->users++;
}

bool
durable_open(struct tenant *tenant, struct mg_error *error)
{
	return tenant->scratch || open_files(tenant->durable) ||
	    mg_fail_errno(error, "could not open the tenant's WAL");
}

void
durable_leave(struct tenant *tenant)
{
	if (--tenant->durable->users == 0)
		step_soon(tenant->durable);
}

/* The index is blank while a first connection builds it again, and torn during a commit. */
static bool
read_position(int fd, struct wal_position *out)
{
	struct mg_wal_index copies[2];

	for (int tries = 0; tries < INDEX_TRIES; tries++) {
		if (pread(fd, copies, sizeof copies, 0) == sizeof copies && copies[0].ready &&
		    memcmp(&copies[0], &copies[1], sizeof *copies) == 0) {
			*out = (struct wal_position){ copies[0].salt, copies[0].frames,
				(uint32_t)mg_wal_page_size(copies) };
			return true;
		}
		usleep(INDEX_PAUSE_US);
	}
	return false;
}

/* Never NULL, which would pass for success: a file system may give a number that has no text. */
static const char *
describe(int number)
{
	const char *text = strerrordesc_np(number);

	return text != NULL ? text : "Unknown error";
}

/* Returns why it failed, or NULL. Another program, if it is the last to close the database, removes
 * the WAL. The commits since then are in a new one. */
static const char *
sync_wal(struct lane *lane)
{
	struct statx file;

	if (lane->index_fd != -1 && !read_position(lane->index_fd, &lane->position))
		return no_index;
	if (fdatasync(lane->fd) == -1 ||
	    statx(lane->fd, "", AT_EMPTY_PATH, STATX_NLINK, &file) == -1)
		return describe(errno);
	return file.stx_nlink == 0 ? "another program has removed its WAL" : NULL;
}

static void
sync_work(struct task *task)
{
	struct lane *lane = CONTAINER_OF(task, struct lane, task);
	int64_t began_ns = mg_now_ns();

	lane->failure = sync_wal(lane);
	lane->took_ns = mg_now_ns() - began_ns;
	mg_fault("wal-sync");
}

/* Calls back those who wait for no more than this mark. */
static void
wake(struct durable *own, uint64_t mark, const struct mg_error *error)
{
	struct durable_waiter *waiter;

	while ((waiter = TAILQ_FIRST(&own->waiters)) != NULL && waiter->mark <= mark) {
		durable_cancel(own->tenant, waiter);
		waiter->done(waiter, error);
	}
}

static void
note_synced(struct durable *own, uint64_t mark, const struct wal_position *position)
{
	const struct engine *engine = own->tenant->engine;
	uint64_t held = own->held;

	own->synced = mark;
	own->cause = NULL;
	/* Threads do not always begin in the order of their syncs. */
	if (position->salt != own->position.salt || position->frames > own->position.frames)
		own->position = *position;
	own->held = mark;
	if (engine->wal_synced == NULL ||
	    !engine->wal_synced(engine->arg, own->tenant, mark, &own->position))
		own->held = held;
	if (own->held <= own->passed)
		own->passed = mark;
}

static struct mg_error
loss(const struct durable *own)
{
	struct mg_error error;

	mg_fail(&error, MG_QUERY_FAILED,
	    "disk I/O error: the tenant's latest commits could not be synced (%s)", own->cause);
	return error;
}

/* Any of them may have read a commit that is lost, or have its pages in its cache. */
static void
kill_workers(struct durable *own)
{
	struct mg_error error = loss(own);
	struct query *query;

	TAILQ_FOREACH(query, queries_all(own->tenant->queries), of_tenant)
		if (query->worker != NULL)
			query_set_verdict(query, &error);
	workers_retire(own->tenant->workers);
	workers_kill(own->tenant->workers);
}

/* After a failed sync the pages may be evicted at any time, and the WAL's index would then lead to
 * whatever the disk held before. Without its header, the next connection recovers the WAL, and
 * first writes all of it again and syncs it (see protocol/sqlite/vfs.h). So whatever a new worker
 * can read is on the disk. */
static bool
discard_index(const struct tenant *tenant)
{
	static const struct mg_wal_index blank[2];
	int fd = open_file(tenant, "-shm", O_WRONLY);
	bool done = fd == -1 ? errno == ENOENT : pwrite(fd, blank, sizeof blank, 0) == sizeof blank;

	close_file(&fd);
	return done;
}

/* A process that is killed may run a moment longer. One that has read the old header could write it
 * again, and it would then vouch for frames that the disk lacks. So all must be gone first, and no
 * new one starts meanwhile. Returns whether all is done. */
static bool
mend(struct durable *own)
{
	struct mg_error error = loss(own);

	wake(own, own->noted, &error);
	kill_workers(own);
	if (!workers_gone(own->tenant->workers) || turn_holder(own->tenant) != NULL ||
	    !TAILQ_EMPTY(&own->under_way))
		return false;
	close_files(own);
	if (!discard_index(own->tenant)) { /* as when the disk has been made read-only */
		settle_give_up(
		    own->tenant, "its sync failed, and the WAL's index cannot be written");
		return false;
	}
	own->failing = false;
	own->position = (struct wal_position){ 0 };
	own->started = own->synced = own->noted;
	if (own->held <= own->passed)
		own->passed = own->noted;
	turn_advance(own->tenant);
	workers_supply(own->tenant->workers);
	return true;
}

void
durable_doubt(struct tenant *tenant)
{
	struct durable *own = tenant->durable;

	own->failing = true;
	own->cause = no_index;
	if (!mend(own))
		step_soon(own);
}

bool
durable_failing(const struct tenant *tenant)
{
	return tenant->durable->failing;
}

/* The index stays blank while workers cannot write the WAL again, which is no new failure. */
static void
note_failure(struct durable *own, const char *cause)
{
	if (cause != no_index || own->cause == NULL) {
		own->cause = cause;
		log_event("wal-sync-failed", "tenant=%s: %s", own->tenant->name, cause);
	}
	own->failing = true;
	kill_workers(own);
}

/* A sync counts only after those before it, which may have been told of a failure in its place. */
static void
sync_done(struct task *task)
{
	struct lane *lane = CONTAINER_OF(task, struct lane, task);
	struct durable *own = lane->own;
	struct engine *engine = own->tenant->engine;

	if (engine->gone)
		return;
	engine->counters->wal_syncs++;
	engine->syncers->usual_ns += (MIN(lane->took_ns, 2 * engine->syncers->usual_ns + SLOW_NS) -
					 engine->syncers->usual_ns) /
	    8;
	lane->returned = true;
	while ((lane = TAILQ_FIRST(&own->under_way)) != NULL && lane->returned) {
		TAILQ_REMOVE(&own->under_way, lane, link);
		lane->busy = lane->returned = false;
		if (own->failing)
			continue;
		if (mg_fault("wal-sync-result"))
			note_failure(own, describe(EIO));
		else if (lane->failure != NULL)
			note_failure(own, lane->failure);
		else
			note_synced(own, lane->mark, &lane->position);
	}
	step_soon(own);
}

static struct lane *
free_lane(struct durable *own)
{
	for (struct lane *lane = own->lanes; lane < own->lanes + LANES; lane++)
		if (lane->fd != -1 && !lane->busy && lane->opened <= own->started)
			return lane;
	return NULL;
}

/* Files that are not open by now hold only what their writer has synced. */
static void
start_sync(struct durable *own)
{
	struct engine *engine = own->tenant->engine;
	struct syncers *syncers = engine->syncers;
	int64_t early_ns = own->started_ns + syncers->usual_ns / LANES - mg_now_ns();
	bool overlaps = !TAILQ_EMPTY(&own->under_way);
	struct lane *lane;

	if (syncers->threads == NULL &&
	    (syncers->threads = offload_new(engine->base, "wal-sync", 0)) != NULL)
		offload_widen(syncers->threads);
	if (syncers->threads == NULL || (!overlaps && !open_files(own))) {
		if (syncers->threads != NULL && errno == ENOENT && own->lanes[0].fd == -1)
			note_synced(own, own->started = own->noted, &(struct wal_position){ 0 });
		else
			timer_after_ms(&own->step, RETRY_MS);
		return;
	}
	if ((overlaps && syncers->usual_ns < SLOW_NS) || (lane = free_lane(own)) == NULL)
		return;
	if (overlaps && early_ns > 0) {
		timer_after_ns(&own->step, early_ns);
		return;
	}
	own->started_ns = mg_now_ns();
	lane->mark = own->started = own->noted;
	lane->index_fd = own->index_fd;
	lane->busy = true;
	lane->task = (struct task){ .work = sync_work, .done = sync_done, .charged = true };
	TAILQ_INSERT_TAIL(&own->under_way, lane, link);
	loop_work_for(engine->loop, own->tenant->account);
	offload_submit(syncers->threads, &lane->task);
}

/* This comes after the other events of the loop's round, so one sync serves all their commits. */
EVENT_CALLBACK(on_step, arg)
{
	struct durable *own = arg;
	struct tenant *tenant = own->tenant;

	if (!own->failing && own->noted > own->started)
		start_sync(own);
	wake(own, own->passed, NULL);
	if (own->failing && !mend(own))
		timer_after_ms(&own->step, RETRY_MS);
	if (own->failing || own->users > 0 || own->synced < own->noted)
		return;
	close_files(own);
	if (own->passed < own->noted)
		return;
	event_del(&own->step);
	own->active = false;
	tenant_check_closed(tenant);
	tenant_unref(tenant);
}

struct durable *
durable_new(struct tenant *tenant)
{
	struct durable *own = malloc(sizeof *own);

	if (own == NULL)
		return NULL;
	*own = (struct durable){ .tenant = tenant,
		.index_fd = -1,
		.under_way = TAILQ_HEAD_INITIALIZER(own->under_way),
		.waiters = TAILQ_HEAD_INITIALIZER(own->waiters) };
	for (size_t i = 0; i < LANES; i++)
		own->lanes[i] = (struct lane){ .own = own, .fd = -1 };
	evtimer_assign(&own->step, tenant->engine->base, on_step, own);
	return own;
}

bool
durable_idle(const struct tenant *tenant)
{
	return !tenant->durable->active;
}

void
durable_note_commit(struct tenant *tenant)
{
	if (tenant->scratch) /* it does not outlive a restart */
		return;
	tenant->durable->noted++;
	step_soon(tenant->durable);
}

bool
durable_wait(struct tenant *tenant, struct durable_waiter *waiter)
{
	struct durable *own = tenant->durable;

	if (own->failing || intents_hide_commit(tenant))
		durable_note_commit(tenant);
	if (own->passed == own->noted && TAILQ_EMPTY(&own->waiters))
		return false;
	waiter->mark = own->noted;
	TAILQ_INSERT_TAIL(&own->waiters, waiter, link);
	return true;
}

void
durable_cancel(struct tenant *tenant, struct durable_waiter *waiter)
{
	if (durable_waiting(waiter))
		TAILQ_REMOVE(&tenant->durable->waiters, waiter, link);
	waiter->mark = 0;
}

void
durable_pass(struct tenant *tenant, uint64_t mark)
{
	struct durable *own = tenant->durable;

	own->passed = mark >= own->held ? own->synced : MAX(mark, own->passed);
	free(own->stall);
	own->stall = NULL;
	step_soon(own);
}

void
durable_stall(struct tenant *tenant, const char *cause)
{
	struct durable *own = tenant->durable;

	if (own->held <= own->passed ||
	    (own->stall == NULL && (own->stall = malloc(sizeof *own->stall)) == NULL))
		return;
	mg_fail(own->stall, MG_QUERY_OUTCOME_UNKNOWN, "%s", cause);
	settle_give_up(tenant, cause);
}

const char *
durable_stalled(const struct tenant *tenant)
{
	return tenant->durable->stall != NULL ? tenant->durable->stall->message : NULL;
}
