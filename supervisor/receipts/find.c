/* supervisor/receipts/find.c: the outcome of one query id. */
#include <stdlib.h>

#include "supervisor/receipts/store.h"

struct finding {
	struct task task;
	struct history *history;
	struct mg_id id;
	struct receipt_record recent, stored; /* from the backlog, and from the history */
	bool has_recent, has_stored, ok;
	struct mg_error error;
	void (*found)(void *arg, const struct receipt_record *, const struct mg_error *);
	void *arg;
};

static void
find_work(struct task *task)
{
	struct finding *f = CONTAINER_OF(task, struct finding, task);

	f->ok = history_find(f->history, &f->id, &f->stored, &f->has_stored, &f->error);
}

static void
find_done(struct task *task)
{
	struct finding *f = CONTAINER_OF(task, struct finding, task);

	if (!f->ok)
		f->found(f->arg, NULL, &f->error);
	else if (f->has_stored)
		f->found(f->arg, &f->stored, NULL);
	else
		f->found(f->arg, f->has_recent ? &f->recent : NULL, NULL);
	free(f);
}

void
receipts_find(struct server *server, const struct mg_id *query_id,
    void (*found)(void *arg, const struct receipt_record *, const struct mg_error *), void *arg)
{
	struct receipts *receipts = server->receipts;
	const struct receipt_record *recent = ledger_find(&receipts->ledger, query_id);
	struct finding *finding;
	struct mg_error error;

	/* An id commits once at most, so no other outcome can outrank a commit. */
	if (!receipts->has_history || (recent != NULL && mg_status_committed(&recent->status))) {
		found(arg, recent, NULL);
		return;
	}
	if (receipts->closing || (finding = calloc(1, sizeof *finding)) == NULL) {
		mg_fail(&error, MG_QUERY_FAILED, "could not search the receipts: %s",
		    receipts->closing ? "mgd is stopping" : "out of memory");
		found(arg, NULL, &error);
		return;
	}
	finding->task = (struct task){ .work = find_work, .done = find_done };
	finding->history = &receipts->finder.history;
	finding->id = *query_id;
	finding->found = found;
	finding->arg = arg;
	if ((finding->has_recent = recent != NULL))
		finding->recent = *recent;
	offload_submit(receipts->finder.thread, &finding->task);
}
