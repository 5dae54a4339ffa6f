#include "worker/process/heap.h"

#include <linux/futex.h>
#include <malloc.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "protocol/api/json.h"
#include "shm/clock.h"
#include "worker/job.h"

#define REST_MS 1000
#define LOOK_NS (5 * MG_NS_PER_MS) /* between looks at the poison, while it waits */
#define LEAST_SLACK (1 << 20)
#define MOST_SLACK (8 << 20)
#define LIVE_STACK_BYTES (64 << 10)

static struct worker *own;
static sqlite3_mem_methods plain;

/* What the process has touched, or may have: free memory counts until it has been given back. */
static int64_t
measure(struct worker_heap *heap)
{
	struct mallinfo2 now = mallinfo2();
	int64_t depth = (int64_t)(heap->stack_top - (uintptr_t)__builtin_frame_address(0));

	heap->holes = MIN(heap->holes, (int64_t)now.fordblks);
	heap->stack = MAX(heap->stack, depth);
	/* A sanitizer's allocator reports nothing. */
	return heap->stack +
	    MAX((int64_t)(now.arena + now.hblkhd) - heap->holes, sqlite3_memory_used());
}

/* With no report on its files, which may be half way through a change. */
static void
tell(struct worker *worker, int64_t bytes, uint32_t question)
{
	struct mg_message message = { .type = MG_MSG_WANT_HEAP, .want_heap = { bytes, question } };

	if (!mg_message_send(worker->socket, &message, NULL, 0))
		_exit(EXIT_FAILURE);
}

static bool
hung_up(int socket)
{
	return poll(&(struct pollfd){ .fd = socket }, 1, 0) > 0;
}

static struct mg_heap_answer *
answer_of(const struct worker *worker)
{
	return mg_heap_answer_in(worker->own_block != NULL ? worker->own_block : worker->block);
}

static void
ask(struct worker *worker, int64_t bytes)
{
	struct mg_heap_answer *answer = answer_of(worker);
	struct worker_heap *heap = &worker->heap;
	uint32_t seen;

	tell(worker, bytes, ++heap->question);
	while ((seen = answer->question) != heap->question)
		if (syscall(SYS_futex, &answer->question, FUTEX_WAIT, seen,
			&(struct timespec){ .tv_nsec = LOOK_NS }, NULL, 0) == -1 &&
		    (!job_check(worker) || hung_up(worker->socket)))
			return;
	heap->allowed = answer->bytes;
	heap->refused |= heap->allowed < bytes;
}

/* Committing, rolling back and bookkeeping must not fail, and so only say what they take. */
static bool
may_be_refused(const struct worker *worker)
{
	return !worker->heap.exempt && !worker->unstoppable &&
	    !(worker->busy && worker->phase == MG_COMMIT_CRITICAL);
}

static bool
take(size_t size)
{
	struct worker_heap *heap = &own->heap;
	int64_t needed, wanted;

	if ((heap->unmeasured -= (int64_t)size) >= 0)
		return true;
	needed = measure(heap) + (int64_t)size;
	wanted = needed + MIN(MAX(needed / 2, LEAST_SLACK), MOST_SLACK);
	/* Before all is used, or every allocation would be measured. */
	if (needed > heap->allowed - MG_FIRST_HEAP_BYTES / 8) {
		if (may_be_refused(own))
			ask(own, wanted);
		else
			tell(own, heap->allowed = wanted, 0);
	}
	heap->unmeasured = heap->allowed - needed;
	heap->rested = false;
	return needed <= heap->allowed;
}

static void *
sqlite_allocate(int size)
{
	return take((size_t)size) ? plain.xMalloc(size) : NULL;
}

/* A large block is moved and not copied, so only its growth is new. */
static void *
sqlite_resize(void *old, int size)
{
	return take((size_t)MAX(size - plain.xSize(old), 0)) ? plain.xRealloc(old, size) : NULL;
}

static void *
json_allocate(size_t size)
{
	return mg_json_allocate(take(size) ? size : SIZE_MAX);
}

bool
heap_install(struct worker *worker)
{
	sqlite3_mem_methods counted;

	own = worker;
	worker->heap = (struct worker_heap){ .allowed = MG_FIRST_HEAP_BYTES,
		.unmeasured = MG_FIRST_HEAP_BYTES / 4 * 3,
		.stack_top = (uintptr_t)__builtin_frame_address(0),
		.rested = true };
	mg_buffer_may_grow = take;
	json_set_alloc_funcs(json_allocate, free);
	sqlite3_config(SQLITE_CONFIG_GETMALLOC, &plain);
	counted = plain;
	counted.xMalloc = sqlite_allocate;
	counted.xRealloc = sqlite_resize;
	return sqlite3_config(SQLITE_CONFIG_MALLOC, &counted) == SQLITE_OK ||
	    mg_fail(&worker->error, MG_QUERY_FAILED, "could not set up SQLite");
}

static void
trim_stack(struct worker_heap *heap)
{
	uintptr_t page = (uintptr_t)getpagesize();
	uintptr_t from = roundup(heap->stack_top - (uintptr_t)heap->stack, page);
	uintptr_t to = (heap->stack_top - LIVE_STACK_BYTES) / page * page;

	/* NOLINTNEXTLINE(performance-no-int-to-ptr): no object lies there */
	if (from < to && madvise((void *)from, to - from, MADV_DONTNEED) == 0)
		heap->stack = 0;
}

void
heap_rest(struct worker *worker)
{
	struct worker_heap *heap = &worker->heap;
	struct pollfd socket = { .fd = worker->socket, .events = POLLIN };
	int64_t used;

	heap->refused = false;
	if (heap->rested || heap->allowed == MG_FIRST_HEAP_BYTES || poll(&socket, 1, REST_MS) != 0)
		return;
	if (worker->db != NULL)
		sqlite3_db_release_memory(worker->db);
	malloc_trim(0);
	trim_stack(heap);
	heap->holes = INT64_MAX;
	used = measure(heap);
	heap->allowed = MAX(used + MG_FIRST_HEAP_BYTES / 4, MG_FIRST_HEAP_BYTES);
	heap->unmeasured = heap->allowed - used;
	heap->rested = true;
	tell(worker, heap->allowed, 0);
}

int64_t
heap_settle(struct worker *worker)
{
	struct worker_heap *heap = &worker->heap;
	int64_t used;

	sqlite3_db_release_memory(worker->db);
	malloc_trim(0);
	used = measure(heap);
	/* mgd knows nothing yet of the workers that inherit this. */
	heap->allowed = MG_FIRST_HEAP_BYTES;
	heap->unmeasured = MG_FIRST_HEAP_BYTES / 8 * 7 - used;
	heap->question = 0;
	return used;
}

const char *
heap_refusal(const struct worker *worker)
{
	return worker->heap.refused ? answer_of(worker)->refusal : NULL;
}
