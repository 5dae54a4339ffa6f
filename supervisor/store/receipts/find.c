/* supervisor/store/receipts/find.c: the outcome of one query id. The history is searched first, on
 * a thread, and then the backlog, so the answer is true of the moment at which it is given. */
#include <stdlib.h>

#include "protocol/system/fault.h"
#include "supervisor/store/receipts/store.h"

struct finding {
	struct task task;
	struct sync_waiter waiter;
	struct receipts *receipts;
	struct receipt_search search;
	int64_t moved; /* the ledger's, when the history was asked */
	bool ok;
	struct mg_error error;
	receipts_found_fn *found;
	void *arg;
};

static void
finish(struct finding *f, const struct mg_error *error)
{
	f->found(f->arg, error == NULL ? &f->search : NULL, error);
	free(f);
}

/* Until the disk has the id, a restart would let a late copy of the request run. */
static void
on_synced(struct sync_waiter *waiter, const struct mg_error *error)
{
	struct finding *f = CONTAINER_OF(waiter, struct finding, waiter);

	finish(f, mg_status_committed(&f->search.record.status) ? NULL : error);
}

static void
search_backlog(struct finding *f)
{
	f->waiter =
	    (struct sync_waiter){ .sequence = ledger_search(&f->receipts->ledger, &f->search),
		    .done = on_synced };
	if (f->waiter.sequence > f->receipts->syncer.synced_sequence)
		syncer_await(f->receipts, &f->waiter);
	else
		finish(f, NULL);
}

static void search_history(struct finding *);

static void
find_work(struct task *task)
{
	struct finding *f = CONTAINER_OF(task, struct finding, task);
	struct history *history = &f->receipts->finder.history;

	mg_fault("history-find");
	f->ok = history_find(history, &f->search, &f->error) &&
	    history_check_age(history, &f->search, &f->error);
}

static void
find_done(struct task *task)
{
	struct finding *f = CONTAINER_OF(task, struct finding, task);

	if (!f->ok)
		finish(f, &f->error);
	else if (f->moved !=
	    f->receipts->ledger.moved) /* a batch may have slipped between the two */
		search_history(f);
	else
		search_backlog(f);
}

static void
search_history(struct finding *f)
{
	static const struct mg_error stopping = { MG_QUERY_FAILED,
		"could not search the receipts: mgd is stopping" };

	if (f->receipts->closing) {
		finish(f, &stopping);
		return;
	}
	f->search = (struct receipt_search){ .scope = f->search.scope };
	f->moved = f->receipts->ledger.moved;
	f->task = (struct task){ .work = find_work, .done = find_done, .charged = true };
	offload_submit(f->receipts->finder.thread, &f->task);
}

void
receipts_find(
    struct receipts *receipts, const struct id_scope *scope, receipts_found_fn *found, void *arg)
{
	static const struct mg_error no_memory = { MG_QUERY_FAILED,
		"could not search the receipts: out of memory" };
	struct receipt_search recent = { .scope = *scope };
	struct finding *f;

	/* An id commits once at most in a tenant, so no other outcome can outrank that. */
	ledger_search(&receipts->ledger, &recent);
	if (recent.match == MATCH_TENANT && mg_status_committed(&recent.record.status)) {
		found(arg, &recent, NULL);
		return;
	}
	if ((f = malloc(sizeof *f)) == NULL) {
		found(arg, NULL, &no_memory);
		return;
	}
	*f = (struct finding){
		.receipts = receipts, .search.scope = *scope, .found = found, .arg = arg
	};
	if (receipts->has_history)
		search_history(f);
	else
		search_backlog(f);
}
