#include "supervisor/engine/query/feed.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "protocol/ipc/feed.h"
#include "protocol/system/fault.h"
#include "protocol/text/lexer.h"
#include "supervisor/engine/commit/turn.h"
#include "supervisor/engine/query/dispatch.h"

#define BACKLOG_NS (150 * MG_NS_PER_US) /* the work that a line of reads is expected to hold */
#define STALL_NS MG_NS_PER_MS /* a query that has been first for this long has stalled */
#define MEAN_OVER 16 /* queries */

struct place {
	struct query *query; /* NULL if it has ended, and its DONE is still to come */
	uint32_t block;
};

struct feed {
	struct worker *worker;
	struct place line[MG_FEED_BLOCKS];
	int count;
	struct shared_block *blocks[MG_FEED_BLOCKS];
	uint32_t used_blocks; /* a bit for each */
	struct account *account; /* referenced, while the line is not empty */
	bool writes, closed;
	bool moved; /* on from the query that began it */
	int64_t first_ns; /* since when the first has been that */
	struct mg_buffer unsent;
	LIST_ENTRY(feed) of_engine, of_owner; /* while the line is not empty */
};

struct feeds {
	LIST_HEAD(, feed) busy;
	LIST_HEAD(, account) following; /* the owners that have a query in STAGE_FOLLOWING */
	/* Jobs are sent once the loop has read the requests that came together. */
	struct event sweep;
	struct event watch;
	bool patient; /* for tests: nothing stalls, and no backlog is too long */
};

static void
wake(struct feeds *feeds)
{
	event_active(&feeds->sweep, EV_TIMEOUT, 0);
}

static void
watch(struct feeds *feeds)
{
	timer_ensure_ms(&feeds->watch, STALL_NS / MG_NS_PER_MS);
}

void
feed_retry(struct engine *engine)
{
	if (!LIST_EMPTY(&engine->feeds->following))
		wake(engine->feeds);
}

static bool
may_share_worker(const struct query *query)
{
	const struct query_spec *spec = &query->spec;

	return spec->tenant->settings.queries_per_worker > 1 && !spec->tenant->scratch &&
	    job_kinds[spec->job.op].wants_spares && spec->session == NULL && spec->stream == NULL &&
	    !spec->payload.in_file && spec->payload.items.length <= MG_FED_ITEMS_MAX;
}

/* A guess from the first word, which decides only where the query waits. */
static bool
looks_like_write(const struct query *query)
{
	static const char *const words[] = { "INSERT", "UPDATE", "DELETE", "REPLACE", NULL };
	const struct mg_buffer *list = &query->spec.payload.items;
	struct mg_items items = { list->data, list->data + list->length };
	struct mg_value sql;

	return !query->spec.job.read_only && mg_items_find(&items, MG_ITEM_SQL, &sql) &&
	    mg_token_in(
		mg_lexer_next(&(struct mg_lexer){ sql.bytes, sql.bytes + sql.length }), words);
}

/* A write leads while it is on its way to the turn or has it, so that others may follow it. */
static void
set_leads(struct query *query, bool leads)
{
	struct line *own = &query->account->line;

	own->leaders += leads - query->leads;
	query->leads = leads;
	if (own->leaders == 0 && !TAILQ_EMPTY(&own->following))
		wake(query->engine->feeds);
}

static void
append(struct feed *feed, struct query *query, uint32_t block)
{
	feed->line[feed->count++] = (struct place){ query, block };
	feed->used_blocks |= 1U << block;
	feed->closed |= !query->spec.job.keep;
}

static void
strike(struct feed *feed, int at)
{
	feed->used_blocks &= ~(1U << feed->line[at].block);
	feed->count--;
	memmove(
	    feed->line + at, feed->line + at + 1, (size_t)(feed->count - at) * sizeof *feed->line);
	if (feed->count > 0)
		return;
	LIST_REMOVE(feed, of_engine);
	LIST_REMOVE(feed, of_owner);
	account_unref(feed->account);
	mg_buffer_free(&feed->unsent);
}

void
feed_begin(struct query *query, struct mg_run *run)
{
	struct worker *worker = query->worker;
	struct feed *feed = worker->feed;

	if (!run->job.keep || !may_share_worker(query) ||
	    (feed == NULL && (feed = worker->feed = calloc(1, sizeof *feed)) == NULL)) {
		set_leads(query, false);
		return;
	}
	feed->worker = worker;
	feed->blocks[0] = worker->shared;
	feed->account = account_ref(query->account);
	feed->writes = query->leads;
	feed->closed = feed->moved = false;
	feed->first_ns = query->staged_ns;
	LIST_INSERT_HEAD(&query->engine->feeds->busy, feed, of_engine);
	LIST_INSERT_HEAD(&query->account->line.feeds, feed, of_owner);
	append(feed, query, 0);
	if (feed->writes && turn_is_free(query->spec.tenant) &&
	    !turn_has_waiters(query->spec.tenant))
		run->granted = turn_grant_ahead(query, worker, &run->grant);
}

/* A worker that has gone may have left its last answers in the socket, so it is not killed here. */
static bool
send_ahead(struct feed *feed, struct mg_message *message, const struct mg_parcel *parcel)
{
	if (worker_try_send(feed->worker, message, parcel))
		return true;
	if (errno != EPIPE && errno != ECONNRESET)
		worker_kill(feed->worker);
	feed->closed = true;
	return false;
}

static uint32_t
free_block(const struct feed *feed)
{
	return (uint32_t)__builtin_ctz(~feed->used_blocks);
}

static bool
make_block(struct feed *feed)
{
	uint32_t number = free_block(feed);
	struct mg_message message;

	if (feed->blocks[number] != NULL)
		return true;
	if ((feed->blocks[number] = worker_take_block(feed->worker)) == NULL)
		return false;
	mg_message_init(&message, MG_MSG_BLOCK);
	message.block = number;
	return send_ahead(
	    feed, &message, &(struct mg_parcel){ .fds = { feed->blocks[number]->fd }, .nfds = 1 });
}

static bool
make_room(struct feed *feed, const struct query *query)
{
	size_t bytes = sizeof(struct mg_fed) + query->spec.payload.items.length;

	return !feed->closed && feed->count < MG_FEED_BLOCKS && worker_may_stay(feed->worker) &&
	    feed->unsent.length + bytes <= MG_INLINE_MAX &&
	    mg_buffer_reserve(&feed->unsent, bytes) != NULL && make_block(feed);
}

/* There is room. The grant may be NULL. */
static void
join(struct feed *feed, struct query *query, const struct mg_grant *grant)
{
	const struct mg_buffer *items = &query->spec.payload.items;
	struct mg_fed fed;
	enum mg_reason poison;

	memset(&fed, 0, sizeof fed);
	fed.block = free_block(feed);
	fed.length = (uint32_t)items->length;
	query->worker = feed->worker;
	poison = query_change_block(query, feed->blocks[fed.block], MG_QUEUED);
	dispatch_describe(query, &fed.run.job);
	if ((fed.run.granted = grant != NULL))
		fed.run.grant = *grant;
	append(feed, query, fed.block);
	query_move(query, STAGE_FED);
	if (poison != MG_REASON_NONE) {
		query_cancel(query, poison);
		return;
	}
	mg_buffer_add(&feed->unsent, &fed, sizeof fed);
	mg_buffer_add(&feed->unsent, items->data, items->length);
	query->engine->counters->fed_queries++;
	wake(query->engine->feeds);
	watch(query->engine->feeds);
}

static bool
has_stalled(const struct feed *feed, int64_t now_ns)
{
	const struct tenant *tenant = feed->worker->owner;

	return now_ns - feed->first_ns >= STALL_NS && !tenant->engine->feeds->patient;
}

static bool
join_reads(struct query *query)
{
	struct line *own = &query->account->line;
	struct feed *feed;

	LIST_FOREACH(feed, &own->feeds, of_owner)
		if (!feed->writes && (feed->count + 1) * own->mean_ns <= BACKLOG_NS &&
		    !has_stalled(feed, mg_now_ns()) && make_room(feed, query))
			break;
	if (feed != NULL)
		join(feed, query, NULL);
	return feed != NULL;
}

bool
feed_join(struct query *query)
{
	if (query->leads || query->recalled || !may_share_worker(query))
		return false;
	if (!looks_like_write(query))
		return join_reads(query);
	if (!turn_intend(query))
		return true;
	if (query->account->line.leaders == 0) {
		set_leads(query, true);
		return false;
	}
	query_move(query, STAGE_FOLLOWING);
	query_publish(query);
	return true;
}

void
feed_measure(const struct query *query)
{
	const struct trace *trace = &query->record->trace;
	struct line *own = &query->account->line;
	int64_t took_ns = MIN(trace->planning_ns, STALL_NS) + MIN(trace->execution_ns, STALL_NS) +
	    MIN(trace->serialization_ns, STALL_NS);

	if (query->intent == NULL && may_share_worker(query) && !query->engine->feeds->patient)
		own->mean_ns += (took_ns - own->mean_ns) / MEAN_OVER;
}

void
feed_moved(struct query *query, enum query_stage from)
{
	struct feeds *feeds = query->engine->feeds;
	struct line *own = &query->account->line;

	if (query->stage == STAGE_FOLLOWING) {
		if (TAILQ_FIRST(&own->following) == query)
			LIST_INSERT_HEAD(&feeds->following, query->account, line.of_feeds);
		wake(feeds);
	} else if (from == STAGE_FOLLOWING && TAILQ_EMPTY(&own->following)) {
		LIST_REMOVE(query->account, line.of_feeds);
	}
	if (query->leads && query->stage >= STAGE_HELD)
		set_leads(query, false);
	else if (query->leads && query->stage == STAGE_RUNNING)
		feed_retry(query->engine);
}

static void
take_back(struct feed *feed, int at)
{
	struct query *query = feed->line[at].query;
	enum mg_reason poison;

	strike(feed, at);
	feed->worker->jobs--;
	query->worker = NULL;
	query->verdict.code = MG_OK; /* it was for the death of that worker */
	poison = query_change_block(query, NULL, MG_QUEUED);
	set_leads(query, false);
	/* Another line could stall too. Writes have to wait for each other anyway. */
	query->recalled = !feed->writes;
	query->engine->counters->recalled_queries++;
	query_move(query, STAGE_QUEUED);
	if (poison != MG_REASON_NONE)
		query_cancel(query, poison);
}

bool
feed_recall(struct worker *worker)
{
	struct feed *feed = worker->feed;

	if (feed == NULL)
		return false;
	feed->closed = true;
	/* From the back, which keeps their order, and keeps the worker from passing any over. */
	for (int at = feed->count - 1; at > 0; at = MIN(at, feed->count) - 1) {
		const struct query *query = feed->line[at].query;

		if (query != NULL && mg_block_claim(query->block, query->generation))
			take_back(feed, at);
	}
	if (feed->count == 1 && feed->line[0].query != NULL)
		set_leads(feed->line[0].query, false);
	return feed->count > 1;
}

void
feed_recall_reads(struct worker *worker)
{
	if (worker->feed != NULL && !worker->feed->writes)
		feed_recall(worker);
}

bool
feed_has_query(const struct worker *worker)
{
	const struct feed *feed = worker->feed;

	for (int at = 0; feed != NULL && at < feed->count; at++)
		if (feed->line[at].query != NULL)
			return true;
	return false;
}

/* The line has a new first, or its first has ended. Returns whether it still holds a query. */
static bool
settle_first(struct feed *feed)
{
	struct query *first = feed->count > 0 ? feed->line[0].query : NULL;

	if (first != NULL) {
		dispatch_promote(first);
		feed->first_ns = first->staged_ns;
		feed->moved = true;
		return true;
	}
	feed_recall(feed->worker);
	return feed_has_query(feed->worker);
}

bool
feed_abandon(struct worker *worker, const struct query *query)
{
	struct feed *feed = worker->feed;
	int at = 0;

	if (feed == NULL)
		return false;
	while (at < feed->count && feed->line[at].query != query)
		at++;
	if (at == feed->count)
		return feed_has_query(feed->worker);
	/* Its job may still lie in the socket, which others in its place would fill up. */
	feed->closed = true;
	if (query->begun)
		feed->line[at].query = NULL;
	else
		strike(feed, at);
	return at > 0 ? feed_has_query(feed->worker) : settle_first(feed);
}

bool
feed_is_behind(const struct worker *worker)
{
	return worker->feed != NULL && worker->feed->count > 0 &&
	    worker->feed->line[0].query == NULL;
}

bool
feed_next(struct worker *worker)
{
	struct feed *feed = worker->feed;

	if (feed == NULL || feed->count == 0)
		return false;
	strike(feed, 0);
	if (feed->writes)
		feed_retry(((struct tenant *)worker->owner)->engine);
	return settle_first(feed);
}

void
feed_free(struct worker *worker)
{
	struct feed *feed = worker->feed;

	if (feed == NULL)
		return;
	while (feed->count > 0)
		strike(feed, 0);
	for (int number = 1; number < MG_FEED_BLOCKS; number++)
		if (feed->blocks[number] != NULL)
			worker_return_block(worker, feed->blocks[number]);
	free(feed);
	worker->feed = NULL;
}

/* The line that has the turn, if this write may join it. While others wait for the turn, a line
 * takes only the writes that were waiting when it got it. */
static struct feed *
line_for_write(const struct query *query)
{
	const struct tenant *tenant = query->spec.tenant;
	const struct worker *holder = turn_holder(tenant);
	struct feed *feed = holder != NULL ? holder->feed : NULL;

	if (feed == NULL || feed->count == 0 || !feed->writes || feed->account != query->account ||
	    share_in_debt(query->account) ||
	    (turn_has_waiters(tenant) && (feed->moved || has_stalled(feed, mg_now_ns()))))
		return NULL;
	return feed;
}

static void
advance_followers(struct account *owner)
{
	struct query *query;

	while ((query = TAILQ_FIRST(&owner->line.following)) != NULL) {
		struct feed *feed = line_for_write(query);
		struct mg_grant grant;

		if (owner->line.leaders == 0) {
			set_leads(query, true);
			query_move(query, STAGE_QUEUED);
		} else if (feed != NULL && make_room(feed, query) &&
		    turn_grant_ahead(query, feed->worker, &grant)) {
			set_leads(query, true);
			join(feed, query, &grant);
		} else {
			break;
		}
	}
}

static bool
holds_up_followers(const struct feed *feed)
{
	const struct query *first = feed->line[0].query;

	return first != NULL && first->leads && first->stage == STAGE_RUNNING &&
	    !turn_held_by(feed->worker) && !TAILQ_EMPTY(&feed->account->line.following);
}

EVENT_CALLBACK(on_sweep, arg)
{
	struct feeds *feeds = arg;
	struct account *owner, *next;
	struct mg_message message;
	struct feed *feed;

	LIST_FOREACH_SAFE(owner, &feeds->following, line.of_feeds, next)
		advance_followers(owner);
	mg_message_init(&message, MG_MSG_FEED);
	LIST_FOREACH(feed, &feeds->busy, of_engine) {
		if (holds_up_followers(feed))
			watch(feeds);
		if (feed->unsent.length == 0)
			continue;
		send_ahead(feed, &message,
		    &(struct mg_parcel){
			.payload = feed->unsent.data, .length = feed->unsent.length });
		feed->unsent.length = 0;
	}
}

/* Writes behind a slow one would wait for the turn in any case, but must not keep it from others.
 */
EVENT_CALLBACK(on_watch, arg)
{
	struct feeds *feeds = arg;
	int64_t now_ns = mg_now_ns();
	struct feed *feed;

	LIST_FOREACH(feed, &feeds->busy, of_engine) {
		if (feed->count == 1 && !holds_up_followers(feed))
			continue;
		if (has_stalled(feed, now_ns) &&
		    (!feed->writes || !turn_held_by(feed->worker) ||
			turn_has_waiters(feed->worker->owner)))
			feed_recall(feed->worker);
		watch(feeds);
	}
}

struct feeds *
feeds_new(struct engine *engine)
{
	struct feeds *feeds = calloc(1, sizeof *feeds);

	if (feeds == NULL)
		return NULL;
	feeds->patient = mg_fault("patient-feeds");
	evtimer_assign(&feeds->sweep, engine->base, on_sweep, feeds);
	evtimer_assign(&feeds->watch, engine->base, on_watch, feeds);
	return feeds;
}
