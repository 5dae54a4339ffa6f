#include "supervisor/engine/budget/heap.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "supervisor/engine/budget/memory.h"
#include "supervisor/engine/query/feed.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/process/worker.h"

/* Beside its heap: its data, page tables and socket, and the kernel's note of it. */
#define PROCESS_BYTES (512 << 10)
#define MOST_HEAP_BYTES (INT64_C(1) << 44)
#define UNUSED_SPARE_NS (100 * MG_NS_PER_MS)

struct heap {
	struct hold hold;
	struct worker *worker;
	int64_t used_ns; /* when it was forked, or last given a job */
	uint32_t question;
};

/* mgd's own jobs are left alone. A worker inside the fence finishes its commit first, and others
 * wait for that rather than shrink in its place. */
static void
shrink(struct hold *hold, const struct mg_error *why)
{
	struct heap *heap = CONTAINER_OF(hold, struct heap, hold);
	struct worker *worker = heap->worker;
	struct query *query = worker->job;

	if (worker->state == WORKER_SPARE &&
	    (why != NULL || mg_now_ns() - heap->used_ns >= UNUSED_SPARE_NS))
		worker_dismiss(worker);
	if (why == NULL || worker->state != WORKER_TAKEN ||
	    (query != NULL && query->spec.caller == NULL))
		return;
	if (query != NULL)
		query_fail(query, why);
	if (worker->job == NULL && worker->keeper != NULL)
		session_evict(worker->keeper);
	if (worker->job == NULL && !feed_has_query(worker))
		worker_kill(worker);
	else
		hold_leave(hold);
}

bool
heap_attach(struct worker *worker, const struct query *query, struct mg_error *error)
{
	struct tenant *tenant = worker->owner;
	int64_t bytes = PROCESS_BYTES + MG_FIRST_HEAP_BYTES;
	struct heap *heap;

	if ((query == NULL && !memory_is_ample(tenant->engine->memory)) ||
	    (heap = malloc(sizeof *heap)) == NULL)
		return mg_fail(error, MG_OUT_OF_MEMORY, "the server is out of memory");
	*heap = (struct heap){ .worker = worker, .used_ns = mg_now_ns() };
	worker->heap = heap;
	hold_open(
	    &heap->hold, tenant->engine, query != NULL ? query->account : tenant->account, shrink);
	if (query != NULL && query->spec.caller == NULL)
		hold_set(&heap->hold, bytes);
	else if (hold_ask(&heap->hold, bytes, NULL, error) == HOLD_REFUSED)
		heap_detach(worker);
	return worker->heap != NULL;
}

int64_t
heap_freeze(struct worker *template, int64_t heap_bytes)
{
	hold_set(&template->heap->hold, PROCESS_BYTES + heap_bytes);
	memory_check_templates(((struct tenant *)template->owner)->engine->memory);
	return template->heap->hold.bytes;
}

void
heap_detach(struct worker *worker)
{
	hold_close(&worker->heap->hold);
	free(worker->heap);
	worker->heap = NULL;
}

void
heap_assign(struct worker *worker, const struct query *query)
{
	worker->heap->used_ns = query->staged_ns;
	hold_move(&worker->heap->hold, query->account);
}

static void
answer(struct hold *hold, const struct mg_error *refusal)
{
	struct heap *heap = CONTAINER_OF(hold, struct heap, hold);
	struct mg_heap_answer *shared = mg_heap_answer_in(heap->worker->shared->block);

	shared->bytes = hold->bytes - PROCESS_BYTES;
	if (refusal != NULL)
		memcpy(shared->refusal, refusal->message, strlen(refusal->message) + 1);
	shared->question = heap->question;
	syscall(SYS_futex, &shared->question, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void
heap_leave(struct worker *worker)
{
	hold_leave(&worker->heap->hold);
}

void
heap_stay(struct worker *worker)
{
	hold_stay(&worker->heap->hold);
}

bool
heap_hear(struct worker *worker, const struct mg_want_heap *want)
{
	struct heap *heap = worker->heap;
	struct mg_error unused;

	if (want->bytes < MG_FIRST_HEAP_BYTES || want->bytes > MOST_HEAP_BYTES)
		return false;
	heap->question = want->question;
	if (want->question == 0)
		hold_set(&heap->hold, PROCESS_BYTES + want->bytes);
	else if (hold_ask(&heap->hold, PROCESS_BYTES + want->bytes, answer, &unused) ==
	    HOLD_GRANTED)
		answer(&heap->hold, NULL);
	return true;
}
