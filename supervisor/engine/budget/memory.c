#include "supervisor/engine/budget/memory.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/param.h>

#include "protocol/text/units.h"
#include "supervisor/base/timer.h"
#include "supervisor/process/pool.h"

#define MIB (INT64_C(1) << 20)
#define MOST_OWN_BYTES (48 * MIB) /* mgd's: its code, the registry, receipts, password hashing */
#define MOST_STEP_BYTES (64 * MIB)
#define SMALL_BYTES 32768 /* never refused, so that the greediest can still commit and close */
#define SWEEP_NS (50 * MG_NS_PER_MS)
#define RETRY_MS 10
#define SHRINKS_AT_ONCE 32
#define TRIM_MS 1000
#define TRIM_BYTES (16 * MIB)

struct memory {
	struct engine *engine;
	LIST_HEAD(, hold) holds; /* those that can shrink */
	TAILQ_HEAD(, hold) waiting;
	int64_t leaving_bytes, peak_bytes, swept_ns;
	uint64_t search;
	struct hold *next; /* in a walk over the holds */
	struct event settle, trim, evict;
};

/* How far the sum may rise. */
struct marks {
	int64_t greediest, others, most;
};

static struct marks
marks_of(const struct memory *memory)
{
	int64_t limit = memory->engine->settings->max_total_memory;
	int64_t most = limit - MIN(limit / 4, MOST_OWN_BYTES);
	int64_t step = MIN(limit / 16, MOST_STEP_BYTES);

	return (struct marks){ most - 2 * step, most - step, most };
}

static int64_t
total(const struct memory *memory)
{
	return memory->engine->account->bytes[RESOURCE_MEMORY];
}

static int64_t
staying(const struct memory *memory)
{
	return total(memory) - memory->leaving_bytes;
}

static bool
has_too_many_templates(const struct memory *memory)
{
	int64_t bytes = pool_counts(memory->engine->pool).template_bytes;

	return bytes > 0 && bytes > marks_of(memory).greediest - staying(memory);
}

EVENT_CALLBACK(on_evict, arg)
{
	struct memory *memory = arg;

	while (has_too_many_templates(memory))
		pool_drop_template(memory->engine->pool, INT64_MAX);
}

void
memory_check_templates(struct memory *memory)
{
	event_active(&memory->evict, EV_TIMEOUT, 0);
}

bool
memory_is_ample(const struct memory *memory)
{
	return total(memory) - pool_counts(memory->engine->pool).template_bytes <
	    marks_of(memory).greediest / 3;
}

static void
explain(const struct hold *hold, enum mg_code code, struct mg_error *error)
{
	const struct account *account = hold->account;

	if (account->parent->parent != NULL)
		account = account->parent;
	mg_fail(error, code,
	    "the server's memory (max_total_memory, %s) is used up, and this tenant has had its "
	    "share, with %s; close sessions or run less at once, or have the server's admin raise "
	    "max_total_memory or the tenant's weight",
	    mg_size_format(hold->memory->engine->settings->max_total_memory).text,
	    mg_size_format(roundup(account->bytes[RESOURCE_MEMORY], MIB)).text);
}

static void
stop_waiting(struct hold *hold)
{
	if (hold->answer != NULL)
		TAILQ_REMOVE(&hold->memory->waiting, hold, waiting_link);
	hold->answer = NULL;
}

void
hold_set(struct hold *hold, int64_t bytes)
{
	struct memory *memory = hold->memory;
	int64_t more = bytes - hold->bytes;

	stop_waiting(hold);
	if (more == 0)
		return;
	hold->bytes = bytes;
	account_hold(hold->account, RESOURCE_MEMORY, more);
	memory->leaving_bytes += hold->leaving ? more : 0;
	memory->peak_bytes = MAX(memory->peak_bytes, total(memory));
	if (more > 0 ? staying(memory) > marks_of(memory).others : !TAILQ_EMPTY(&memory->waiting))
		timer_after_ns(&memory->settle, 0);
	if (more > 0 && has_too_many_templates(memory))
		memory_check_templates(memory);
	if (memory->peak_bytes - total(memory) > TRIM_BYTES)
		timer_ensure_ms(&memory->trim, TRIM_MS);
}

void
hold_leave(struct hold *hold)
{
	stop_waiting(hold);
	hold->memory->leaving_bytes += hold->leaving ? 0 : hold->bytes;
	hold->leaving = true;
}

void
hold_stay(struct hold *hold)
{
	if (!hold->leaving)
		return;
	hold->leaving = false;
	hold->memory->leaving_bytes -= hold->bytes;
	timer_after_ns(&hold->memory->settle, 0);
}

void
hold_open(struct hold *hold, struct engine *engine, struct account *account, hold_shrink_fn *shrink)
{
	*hold = (struct hold){
		.account = account_ref(account), .memory = engine->memory, .shrink = shrink
	};
	if (shrink != NULL)
		LIST_INSERT_HEAD(&engine->memory->holds, hold, link);
}

void
hold_close(struct hold *hold)
{
	if (hold->account == NULL)
		return;
	hold_set(hold, 0);
	if (hold->memory->next == hold)
		hold->memory->next = LIST_NEXT(hold, link);
	if (hold->shrink != NULL)
		LIST_REMOVE(hold, link);
	account_unref(hold->account);
	hold->account = NULL;
}

void
hold_move(struct hold *hold, struct account *account)
{
	if (hold->account == account)
		return;
	account_hold(account_ref(account), RESOURCE_MEMORY, hold->bytes);
	account_hold(hold->account, RESOURCE_MEMORY, -hold->bytes);
	account_unref(hold->account);
	hold->account = account;
}

static bool
may_shrink(const struct hold *hold)
{
	return !hold->leaving && hold->bytes > 0 && hold->asked_in != hold->memory->search;
}

static bool
is_greedier(const struct hold *a, const struct hold *b)
{
	return account_holds_more(a->account, b->account, RESOURCE_MEMORY);
}

/* The largest hold of the greediest account. With an asker, only those count that hold more than
 * it would with what it wants. */
static struct hold *
find_victim(struct memory *memory, const struct hold *asker)
{
	struct hold *hold, *best = NULL;

	if (asker != NULL)
		account_hold(asker->account, RESOURCE_MEMORY, asker->wanted - asker->bytes);
	LIST_FOREACH(hold, &memory->holds, link) {
		if (!may_shrink(hold) || (asker != NULL && !is_greedier(hold, asker)))
			continue;
		if (best == NULL || is_greedier(hold, best) ||
		    (hold->bytes > best->bytes && !is_greedier(best, hold)))
			best = hold;
	}
	if (asker != NULL)
		account_hold(asker->account, RESOURCE_MEMORY, asker->bytes - asker->wanted);
	return best;
}

/* Takes back what nobody will miss. */
static void
sweep(struct memory *memory)
{
	struct hold *hold;

	if (mg_now_ns() - memory->swept_ns < SWEEP_NS)
		return;
	for (memory->next = LIST_FIRST(&memory->holds); (hold = memory->next) != NULL;) {
		memory->next = LIST_NEXT(hold, link);
		hold->shrink(hold, NULL);
	}
	memory->swept_ns = mg_now_ns();
}

/* Shrinks the greediest until no more than the mark will stay. Returns false if that cannot be. A
 * search serves for all of an account's holds that are about as large. */
static bool
make_room(struct memory *memory, const struct hold *asker, int64_t mark)
{
	struct hold *victim, *hold;
	int shrunk = 0;

	while (staying(memory) > mark && pool_drop_template(memory->engine->pool, INT64_MAX))
		continue;
	memory->search++;
	while (staying(memory) > mark && shrunk < SHRINKS_AT_ONCE) {
		struct account *account;
		struct mg_error why;
		int64_t least;

		if ((victim = find_victim(memory, asker)) == NULL)
			return false;
		explain(victim, MG_MEMORY_LIMIT_EXCEEDED, &why);
		account = account_ref(victim->account);
		least = victim->bytes - victim->bytes / 4;
		for (memory->next = LIST_FIRST(&memory->holds); (hold = memory->next) != NULL &&
		     staying(memory) > mark && shrunk < SHRINKS_AT_ONCE;) {
			int64_t before = staying(memory);

			memory->next = LIST_NEXT(hold, link);
			if (hold->account != account || hold->bytes < least || !may_shrink(hold))
				continue;
			hold->asked_in = memory->search;
			hold->shrink(hold, &why);
			shrunk += staying(memory) < before;
		}
		account_unref(account);
	}
	return true;
}

static bool
fits(const struct hold *hold, int64_t sum, int64_t mark)
{
	return sum + hold->wanted - hold->bytes <= mark;
}

static bool
is_greediest(struct hold *asker)
{
	asker->memory->search++;
	return find_victim(asker->memory, asker) == NULL;
}

enum hold_verdict
hold_ask(struct hold *hold, int64_t bytes, hold_answer_fn *answer, struct mg_error *error)
{
	struct memory *memory = hold->memory;
	struct marks marks = marks_of(memory);

	stop_waiting(hold);
	hold->wanted = bytes;
	if (bytes - hold->bytes <= SMALL_BYTES || fits(hold, total(memory), marks.greediest) ||
	    (fits(hold, total(memory), answer != NULL ? marks.others : marks.most) &&
		!is_greediest(hold)) ||
	    (answer == NULL && fits(hold, total(memory), marks.most) &&
		fits(hold, staying(memory), marks.greediest))) {
		hold_set(hold, bytes);
		return HOLD_GRANTED;
	}
	timer_after_ns(&memory->settle, 0);
	if (answer == NULL) {
		explain(hold, MG_OUT_OF_MEMORY, error);
		return HOLD_REFUSED;
	}
	hold->answer = answer;
	TAILQ_INSERT_TAIL(&memory->waiting, hold, waiting_link);
	return HOLD_WAITING;
}

/* The one that holds the least, so that it never waits behind a greedier one. */
static struct hold *
first_waiting(const struct memory *memory)
{
	struct hold *hold, *best = TAILQ_FIRST(&memory->waiting);

	TAILQ_FOREACH(hold, &memory->waiting, waiting_link)
		if (is_greedier(best, hold))
			best = hold;
	return best;
}

/* Returns false if it has to wait on. */
static bool
decide(struct hold *hold)
{
	struct memory *memory = hold->memory;
	struct marks marks = marks_of(memory);
	int64_t mark = is_greediest(hold) ? marks.greediest : marks.others;
	hold_answer_fn *answer = hold->answer;
	struct mg_error error;

	if (fits(hold, total(memory), mark)) {
		hold_set(hold, hold->wanted);
		answer(hold, NULL);
		return true;
	}
	if (make_room(memory, hold, mark - (hold->wanted - hold->bytes)))
		return false;
	stop_waiting(hold);
	explain(hold, MG_OUT_OF_MEMORY, &error);
	answer(hold, &error);
	return true;
}

EVENT_CALLBACK(on_settle, arg)
{
	struct memory *memory = arg;
	struct hold *hold;
	int decided = 0;

	sweep(memory);
	make_room(memory, NULL, marks_of(memory).others);
	while (decided < SHRINKS_AT_ONCE && (hold = first_waiting(memory)) != NULL && decide(hold))
		decided++;
	if (decided == SHRINKS_AT_ONCE)
		timer_after_ns(&memory->settle, 0);
	else if (!TAILQ_EMPTY(&memory->waiting) || staying(memory) > marks_of(memory).others)
		timer_ensure_ms(&memory->settle, RETRY_MS);
}

/* By itself, the C library gives back only the end of its heap. */
EVENT_CALLBACK(on_trim, arg)
{
	struct memory *memory = arg;

	memory->peak_bytes = total(memory);
	malloc_trim(0);
}

struct memory *
memory_new(struct engine *engine)
{
	struct memory *memory = malloc(sizeof *memory);

	if (memory == NULL)
		return NULL;
	*memory =
	    (struct memory){ .engine = engine, .waiting = TAILQ_HEAD_INITIALIZER(memory->waiting) };
	evtimer_assign(&memory->settle, engine->base, on_settle, memory);
	evtimer_assign(&memory->evict, engine->base, on_evict, memory);
	evtimer_assign(&memory->trim, engine->base, on_trim, memory);
	/* Left alone, these rise to 32 and 64 MiB, which each thread would then keep. */
	mallopt(M_MMAP_THRESHOLD, 2 * MIB);
	mallopt(M_TRIM_THRESHOLD, 4 * MIB);
	return memory;
}
