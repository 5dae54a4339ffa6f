/* supervisor/store/receipts/list.c: the backlog is searched on the loop, and then the history on a
 * thread, in slices, so that one long search does not hold up another. */
#include "supervisor/store/receipts/list.h"

#include <stdlib.h>
#include <sys/param.h>

#include "supervisor/store/receipts/store.h"

#define MOST_LISTINGS 32 /* of one tenant */
#define OUTCOMES_PER_SLICE 50000

struct listing {
	struct task task;
	struct receipts *receipts;
	struct receipt_filter filter;
	struct receipt_page page;
	struct history_walk walk;
	struct history_state state;
	struct forgotten forgotten;
	bool failed;
	struct mg_error error;
	receipts_listed_fn *listed;
	void *arg;
	LIST_ENTRY(listing) link;
	size_t count, slice_left;
	struct receipt_row rows[]; /* one more than the limit, to learn if there is a next page */
};

static bool
matches(const struct receipt_filter *filter, const struct receipt_record *record)
{
	if (record->cover)
		return false;
	/* A bare outcome is no write, so it shows only to a move, or when its id is asked for. */
	if (record->bare && !filter->for_move && !filter->by_query_id)
		return false;
	return (mg_id_is_zero(&filter->tenant) ||
		   (filter->for_move && mg_id_is_zero(&record->tenant)) ||
		   mg_id_equal(&filter->tenant, &record->tenant)) &&
	    (filter->tenant_name[0] == '\0' ||
		strcmp(filter->tenant_name, record->tenant_name) == 0) &&
	    (!filter->by_key ||
		(receipt_has_key(record) && mg_id_equal(&filter->key, &record->key))) &&
	    (!filter->by_query_id || mg_id_equal(&filter->query_id, &record->status.id)) &&
	    record->time_us >= filter->since_us;
}

static bool
full(const struct listing *listing)
{
	return listing->count > listing->filter.limit;
}

static bool
complete(const struct listing *listing)
{
	return full(listing) || listing->walk.finished;
}

static void
consider(struct listing *listing, int64_t stamp, const struct receipt_record *record)
{
	if (!matches(&listing->filter, record))
		return;
	/* One id has one answer in each tenant. */
	for (size_t i = 0; listing->filter.by_query_id && i < listing->count; i++) {
		struct receipt_row *later = &listing->rows[i];

		if (!mg_id_equal(&later->record.tenant, &record->tenant))
			continue;
		if (outcome_displaces(&later->record, record))
			return;
		memmove(later, later + 1, (--listing->count - i) * sizeof *later);
		break;
	}
	listing->rows[listing->count++] = (struct receipt_row){ .record = *record, .stamp = stamp };
}

static bool
visit(void *arg, int64_t stamp, const struct receipt_record *record)
{
	struct listing *listing = arg;

	consider(listing, stamp, record);
	return !full(listing) && --listing->slice_left > 0;
}

static void
finish(struct listing *listing)
{
	struct receipt_page *page = &listing->page;

	page->filter = &listing->filter;
	page->rows = listing->rows;
	page->count = MIN(listing->count, listing->filter.limit);
	page->next = full(listing) ? listing->rows[page->count - 1].stamp : 0;
	page->since_us = MAX(listing->state.since, listing->forgotten.stamp);
	page->since_us = MAX(page->since_us, listing->receipts->ledger.since);
	page->forgotten_ms = listing->forgotten.date_ms;
	listing->listed(
	    listing->arg, listing->failed ? NULL : page, listing->failed ? &listing->error : NULL);
	LIST_REMOVE(listing, link);
	free(page->unsettled);
	free(listing);
}

static bool
search_slice(struct listing *listing, struct history *history, struct mg_error *error)
{
	const struct mg_id *tenant = &listing->filter.tenant;

	listing->slice_left = OUTCOMES_PER_SLICE;
	if (!full(listing) && !history_walk(history, &listing->walk, error))
		return false;
	if (!complete(listing))
		return true;
	for (struct receipt_row *row = listing->rows; row < listing->rows + listing->count; row++)
		if (!history_undone(history, row->stamp, &row->record, &row->undone, error))
			return false;
	return history_state(history, &listing->state, error) &&
	    history_forgotten(
		history, mg_id_is_zero(tenant) ? NULL : tenant, &listing->forgotten, error);
}

static void
search_work(struct task *task)
{
	struct listing *listing = CONTAINER_OF(task, struct listing, task);
	struct history *history = &listing->receipts->lister.history;

	listing->failed = !history_begin_reads(history, &listing->error) ||
	    !search_slice(listing, history, &listing->error);
	history_end(history);
}

static void
search_done(struct task *task)
{
	struct listing *listing = CONTAINER_OF(task, struct listing, task);

	if (!listing->failed && !complete(listing) && listing->receipts->closing)
		listing->failed = !mg_fail(&listing->error, MG_QUERY_FAILED, "mgd is stopping");
	if (listing->failed || complete(listing))
		finish(listing);
	else
		offload_submit(listing->receipts->lister.thread, task);
}

/* Whatever is older than the backlog is in the history by now, and stays there. */
static void
search_memory(struct listing *listing)
{
	struct ledger *ledger = &listing->receipts->ledger;
	struct receipt_page *page = &listing->page;
	const struct ledger_item *item;

	TAILQ_FOREACH(item, &ledger->open, link)
		if (matches(&listing->filter, &item->record) &&
		    page->unsettled_count < listing->filter.limit)
			page->unsettled[page->unsettled_count++] = item->record;
	TAILQ_FOREACH_REVERSE(item, &ledger->backlog, ledger_list, link) {
		if (full(listing) || item->stamp < listing->walk.since)
			break;
		if (item->stamp < listing->walk.before) {
			listing->walk.before = item->stamp;
			consider(listing, item->stamp, &item->record);
		}
	}
}

static int
count_listings(const struct receipts *receipts, const struct mg_id *tenant)
{
	const struct listing *listing;
	int count = 0;

	LIST_FOREACH(listing, &receipts->listings, link)
		count += mg_id_equal(&listing->filter.tenant, tenant);
	return count;
}

bool
receipts_list(struct receipts *receipts, const struct receipt_filter *filter,
    receipts_listed_fn *listed, void *arg)
{
	struct listing *listing =
	    malloc(sizeof *listing + (filter->limit + 1) * sizeof *listing->rows);
	struct receipt_record *unsettled = malloc(filter->limit * sizeof *unsettled);

	if (count_listings(receipts, &filter->tenant) >= MOST_LISTINGS || listing == NULL ||
	    unsettled == NULL) {
		free(listing);
		free(unsettled);
		return false;
	}
	*listing =
	    (struct listing){ .task = { .work = search_work, .done = search_done, .charged = true },
		    .receipts = receipts,
		    .filter = *filter,
		    .page = { .unsettled = unsettled, .latest = receipts->ledger.last_stamp },
		    .walk = { .index = filter->by_query_id ? BY_QUERY_ID
			    : filter->by_key               ? BY_KEY
							   : BY_TIME,
			.id = filter->by_query_id ? filter->query_id : filter->key,
			.before = filter->before,
			.since = MAX(filter->since_us, filter->after + 1),
			.visit = visit,
			.arg = listing },
		    .listed = listed,
		    .arg = arg };
	LIST_INSERT_HEAD(&receipts->listings, listing, link);
	search_memory(listing);
	if (receipts->has_history)
		offload_submit(receipts->lister.thread, &listing->task);
	else
		finish(listing);
	return true;
}
