#include "supervisor/engine/budget/loop.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "supervisor/base/timer.h"
#include "supervisor/engine/budget/account.h"
#include "supervisor/engine/engine.h"

#define LOAD_NS (20.0 * MG_NS_PER_MS) /* use counts for 1/e as much after this long */
#define MOST_THREAD_NS (100 * MG_NS_PER_MS) /* of one task, towards the load */
#define CHARGE_NS MG_NS_PER_MS /* how often the clock is read while the account stays the same */

/* A round serves one tenant for this long, and a waiter counts for at least the last. */
#define LONE_ROUND_NS MG_NS_PER_MS
#define SHARED_ROUND_NS (100 * MG_NS_PER_US)
#define WAITER_NS (50 * MG_NS_PER_US)
#define SHARED_FOR_NS (20 * MG_NS_PER_MS)
#define REST_NS MG_NS_PER_MS

/* A caller that waits for each answer is slowed by any wait for the loop, and then seems to need
 * little of it. So the busiest account leaves the others this many times what they use, and keeps
 * the part that it would get if they had this many times their weight. */
#define ROOM_FACTOR 8
#define WEIGHT_FACTOR 3

#define URGENT_EVERY_NS MG_NS_PER_MS /* an account's status or cancel waits for nothing */
#define MOST_URGENT_IN_A_ROW 7

struct loop {
	struct account *server, *guests;
	struct account *current; /* referenced */
	int64_t cpu_ns, charged_ns; /* the thread's clock at the last charge, and when that was */
	int64_t round_ns, switched_ns;
	uint64_t round;
	LIST_HEAD(, account) waiting;
	struct event release;
	struct offload_payers payers;
};

static double
fading(const struct loop_use *use, int64_t now_ns)
{
	return exp((double)(use->load_ns - now_ns) / LOAD_NS);
}

static double
load_of(const struct account *account, int64_t now_ns)
{
	return account->loop.load * fading(&account->loop, now_ns);
}

static struct account *
tenant_of(const struct loop *loop, struct account *account)
{
	return account->parent == loop->server ? account : account->parent;
}

/* The guests are left out of the server's load, so that nobody waits for a stranger's sake. */
static void
add_load(struct loop *loop, struct account *account, int64_t used_ns, int64_t now_ns)
{
	double more = (double)used_ns / LOAD_NS, weight = 0;

	for (; account != NULL; account = account != loop->guests ? account->parent : NULL) {
		struct loop_use *use = &account->loop;
		double kept = fading(use, now_ns);

		use->load = use->load * kept + more;
		use->weighted = use->weighted * kept + more * weight;
		use->load_ns = now_ns;
		weight = (double)account->weight;
	}
}

static void
charge(struct loop *loop, int64_t now_ns)
{
	int64_t cpu_ns = thread_cpu_ns();

	account_charge(loop->current, cpu_ns - loop->cpu_ns);
	add_load(loop, loop->current, cpu_ns - loop->cpu_ns, now_ns);
	loop->cpu_ns = cpu_ns;
	loop->charged_ns = now_ns;
}

void
loop_work_for(struct loop *loop, struct account *account)
{
	if (account == loop->current)
		return;
	loop->switched_ns = mg_now_ns();
	charge(loop, loop->switched_ns);
	account_unref(loop->current);
	loop->current = account_ref(account);
}

static bool
crowds_siblings(const struct loop *loop, const struct account *account, int64_t now_ns)
{
	const struct loop_use *whole = &account->parent->loop;
	double kept = fading(whole, now_ns), weight = (double)account->weight;
	double own = load_of(account, now_ns), counted = account != loop->guests ? own : 0;
	double rest = whole->load * kept - counted, their_weight;

	if (rest < 0.001 || own <= 1 - ROOM_FACTOR * rest)
		return false;
	their_weight = MAX((whole->weighted * kept - counted * weight) / rest, 1);
	return own > weight / (weight + WEIGHT_FACTOR * their_weight) &&
	    (own / weight > rest / their_weight || account == loop->guests);
}

static bool
is_shared(const struct loop *loop, int64_t now_ns)
{
	return now_ns - loop->switched_ns < SHARED_FOR_NS;
}

static bool
must_rest(const struct loop *loop, const struct account *account, int64_t now_ns)
{
	for (; is_shared(loop, now_ns) && account != loop->server; account = account->parent)
		if (crowds_siblings(loop, account, now_ns))
			return true;
	return false;
}

static int64_t
round_length_ns(const struct loop *loop, int64_t now_ns)
{
	return is_shared(loop, now_ns) ? SHARED_ROUND_NS : LONE_ROUND_NS;
}

void
loop_begin_round(struct loop *loop)
{
	loop->round++;
	loop->round_ns = mg_now_ns();
}

static bool
may_go(struct loop *loop, struct account *account, bool urgent)
{
	struct loop_use *own = &account->loop, *tenant = &tenant_of(loop, account)->loop;
	int64_t now_ns = mg_now_ns();

	if (urgent && now_ns - own->urgent_ns >= URGENT_EVERY_NS) {
		own->urgent_ns = now_ns;
		return true;
	}
	if (now_ns - loop->charged_ns >= CHARGE_NS)
		charge(loop, now_ns);
	if (own->waiters > 0 || must_rest(loop, account, now_ns) ||
	    (tenant->round == loop->round &&
		now_ns - loop->round_ns >= round_length_ns(loop, now_ns)))
		return false;
	tenant->round = loop->round;
	return true;
}

bool
loop_enter(struct loop *loop, struct account *account, struct loop_waiter *waiter)
{
	struct loop_use *use = &account->loop;

	loop_work_for(loop, account);
	if (may_go(loop, account, waiter->urgent))
		return true;
	if (use->waiters++ == 0) {
		TAILQ_INIT(&use->lines[false]);
		TAILQ_INIT(&use->lines[true]);
		LIST_INSERT_HEAD(&loop->waiting, account, loop.link);
		timer_after_ns(&loop->release, 0);
	}
	waiter->account = account_ref(account);
	TAILQ_INSERT_TAIL(&use->lines[waiter->urgent], waiter, link);
	return false;
}

bool
loop_withdraw(struct loop_waiter *waiter)
{
	struct account *account = waiter->account;

	if (account == NULL)
		return false;
	TAILQ_REMOVE(&account->loop.lines[waiter->urgent], waiter, link);
	if (--account->loop.waiters == 0)
		LIST_REMOVE(account, loop.link);
	waiter->account = NULL;
	account_unref(account);
	return true;
}

static bool
goes_first(const struct loop *loop, struct account *a, struct account *b, int64_t now_ns)
{
	if (a->parent != b->parent) {
		a = tenant_of(loop, a);
		b = tenant_of(loop, b);
	}
	return load_of(a, now_ns) / (double)a->weight < load_of(b, now_ns) / (double)b->weight;
}

static struct loop_waiter *
next_waiter(struct loop *loop, int64_t now_ns)
{
	struct account *account, *best = NULL;
	struct loop_use *use;
	bool urgent;

	LIST_FOREACH(account, &loop->waiting, loop.link)
		if ((best == NULL || goes_first(loop, account, best, now_ns)) &&
		    !must_rest(loop, account, now_ns))
			best = account;
	if (best == NULL)
		return NULL;
	use = &best->loop;
	urgent = !TAILQ_EMPTY(&use->lines[true]) &&
	    (use->urgent_in_a_row < MOST_URGENT_IN_A_ROW || TAILQ_EMPTY(&use->lines[false]));
	use->urgent_in_a_row = urgent ? MIN(use->urgent_in_a_row + 1, MOST_URGENT_IN_A_ROW) : 0;
	return TAILQ_FIRST(&use->lines[urgent]);
}

EVENT_CALLBACK(on_release, arg)
{
	struct loop *loop = arg;
	int64_t now_ns = mg_now_ns(), left_ns = round_length_ns(loop, now_ns);
	struct loop_waiter *waiter = NULL;

	charge(loop, now_ns);
	while (left_ns > 0 && (waiter = next_waiter(loop, now_ns)) != NULL) {
		int64_t began_ns = now_ns;

		loop_work_for(loop, waiter->account);
		loop_withdraw(waiter);
		waiter->go(waiter);
		now_ns = mg_now_ns();
		left_ns -= MAX(now_ns - began_ns, WAITER_NS);
	}
	if (!LIST_EMPTY(&loop->waiting))
		timer_after_ns(&loop->release, waiter != NULL ? 0 : REST_NS);
}

static void *
take_payer(struct offload_payers *payers)
{
	return account_ref(CONTAINER_OF(payers, struct loop, payers)->current);
}

static void
charge_payer(struct offload_payers *payers, void *account, int64_t cpu_ns)
{
	struct loop *loop = CONTAINER_OF(payers, struct loop, payers);

	loop_work_for(loop, account);
	account_charge(account, cpu_ns);
	add_load(loop, account, MIN(cpu_ns, MOST_THREAD_NS), mg_now_ns());
	account_unref(account);
}

struct account *
loop_guests(struct loop *loop)
{
	return loop->guests;
}

struct loop *
loop_new(struct engine *engine)
{
	struct loop *loop = calloc(1, sizeof *loop);

	if (loop == NULL || (loop->guests = account_new(engine->account)) == NULL) {
		free(loop);
		return NULL;
	}
	loop->server = engine->account;
	loop->current = account_ref(loop->guests);
	loop->cpu_ns = thread_cpu_ns();
	loop->payers = (struct offload_payers){ take_payer, charge_payer };
	offload_set_payers(&loop->payers);
	evtimer_assign(&loop->release, engine->base, on_release, loop);
	return loop;
}
