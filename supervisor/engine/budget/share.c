#include "supervisor/engine/budget/share.h"

#include <math.h>
#include <sys/param.h>

#include "shm/clock.h"
#include "supervisor/engine/budget/account.h"

#define ACTIVE_NS (20 * MG_NS_PER_MS) /* an account has a share for this long after its work */
#define MOST_CREDIT_NS (10 * MG_NS_PER_MS)
#define MOST_DEBT_NS (250 * MG_NS_PER_MS)
#define DEBT_PER_PLACE_NS (5.0 * MG_NS_PER_MS)
#define LONGEST_WAIT_NS (100 * MG_NS_PER_MS) /* without a place, whatever the debt */

/* A caller that sends one short query after another is slowed by any wait for a core, and then
 * seems to need little. So some room is kept free for each query that such a light account starts,
 * beyond what it uses. */
#define LIGHT_QUERIES 2 /* at once */
#define ROOM_PER_START_NS (2.0 * MG_NS_PER_MS)
#define MOST_ROOM 1.0 /* cores */

void
share_touch(struct account *account)
{
	int64_t now_ns = mg_now_ns();

	for (; account->parent != NULL; account = account->parent) {
		struct share *share = &account->share;

		share->seen_ns = now_ns;
		share->most_queries =
		    MAX(share->most_queries, account->line.running + account->line.queued);
		if (share->active)
			continue;
		share->active = true;
		share->credit_ns = MOST_CREDIT_NS;
		share->counted_ns = account->cpu_ns;
		share->placed_ns = now_ns;
		account_ref(account);
		TAILQ_INSERT_TAIL(&account->parent->share.members, account, share.link);
	}
}

void
share_note_start(struct account *account)
{
	share_touch(account);
	for (; account->parent != NULL; account = account->parent)
		account->share.starts++;
}

void
share_note_long(struct account *account)
{
	for (; account->parent != NULL; account = account->parent)
		account->share.longs++;
}

static bool
is_light(const struct account *account)
{
	return account->share.most_queries <= LIGHT_QUERIES;
}

/* The cores for each unit of weight at which they would all be used, if the member that wants the
 * most took all that it could, and the others no more than they want. */
static double
find_level(const struct account *whole, double cores)
{
	const struct account *member, *top = TAILQ_FIRST(&whole->share.members);
	double level = 0, before;

	TAILQ_FOREACH(member, &whole->share.members, share.link)
		if (member->share.demand / (double)member->weight >
		    top->share.demand / (double)top->weight)
			top = member;
	do {
		double left = cores, weights = 0;

		TAILQ_FOREACH(member, &whole->share.members, share.link) {
			if (member != top && member->share.demand < level * (double)member->weight)
				left -= member->share.demand;
			else
				weights += (double)member->weight;
		}
		before = level;
		level = left / weights;
	} while (level > before * 1.01);
	return level;
}

/* A part of a core is had by holding a place for part of the time: debt takes it away. */
static void
set_places(struct share *share, int64_t now_ns)
{
	double owed = (double)MIN(share->credit_ns, 0) / DEBT_PER_PLACE_NS;

	share->places = (int)MAX(ceil(share->cores + owed), 0);
	share->in_debt = share->places == 0;
	if (share->long_running > 0)
		share->unpaused_ns = now_ns;
	if (share->places == 0 && now_ns - share->placed_ns >= LONGEST_WAIT_NS) {
		share->places = 1;
		/* Or one write after another could run without a pause. */
		share->in_debt = now_ns - share->unpaused_ns < LONGEST_WAIT_NS;
	}
	share->kept_places = 0;
	if (share->places == 0)
		return;
	share->placed_ns = now_ns;
	share->fresh_first = !share->fresh_first;
	if (share->limited && share->fresh_first)
		share->kept_places =
		    MAX(share->fresh, share->refused ? (share->places + 1) / 2 : 0);
	share->refused = false;
}

static void
drop_inactive(struct account *whole, int64_t now_ns)
{
	struct account *member, *next;

	TAILQ_FOREACH_SAFE(member, &whole->share.members, share.link, next) {
		struct share *share = &member->share;

		if (now_ns - share->seen_ns < ACTIVE_NS || share->credit_ns < 0 ||
		    share->fresh > 0 || !TAILQ_EMPTY(&share->members))
			continue;
		TAILQ_REMOVE(&whole->share.members, member, share.link);
		share->active = share->limited = false;
		account_unref(member);
	}
}

static void
divide(struct account *whole, int64_t now_ns, int64_t elapsed_ns)
{
	double cores = whole->share.cores, weights = 0, room = 0, level, busiest_light = 0;
	int count = 0, light = 0;
	struct account *member;

	drop_inactive(whole, now_ns);
	TAILQ_FOREACH(member, &whole->share.members, share.link) {
		member->share.load = account_load(member);
		member->share.demand = MAX(member->share.load, member->share.longs);
		weights += (double)member->weight;
		count++;
		light += is_light(member);
		if (!is_light(member) || member->share.starts == 0)
			continue;
		room += member->share.starts * ROOM_PER_START_NS / (double)elapsed_ns;
		busiest_light = MAX(busiest_light, member->share.load / (double)member->weight);
	}
	if (count == 0)
		return;
	room = MIN(room, MIN(MOST_ROOM, cores / 2));
	level = find_level(whole, cores - room);
	TAILQ_FOREACH(member, &whole->share.members, share.link) {
		struct share *share = &member->share;
		int64_t used_ns = member->cpu_ns - share->counted_ns;
		double weight = (double)member->weight;
		/* The room comes out of the shares of those that use more than the light ones. */
		bool yields = room > 0 && share->load / weight > busiest_light;

		share->cores = weight * MAX(level, (yields ? cores - room : cores) / weights);
		if (count == 1)
			share->cores = cores;
		share->credit_ns += (int64_t)(share->cores * (double)elapsed_ns) - used_ns;
		share->credit_ns = MAX(share->credit_ns, -MOST_DEBT_NS);
		if (count == 1 || share->credit_ns > MOST_CREDIT_NS)
			share->credit_ns = MOST_CREDIT_NS;
		/* Rivals with many queries each keep the cores busy, and mind no short wait. */
		share->limited = share->credit_ns < 0 ||
		    (light > is_light(member) && share->load > share->cores / 2);
		set_places(share, now_ns);
		share->counted_ns = member->cpu_ns;
		share->starts = share->longs = share->most_queries = 0;
	}
}

bool
share_divide(struct account *server, int64_t cores, int64_t elapsed_ns)
{
	int64_t now_ns = mg_now_ns();
	struct account *tenant;

	server->share.cores = (double)cores;
	divide(server, now_ns, elapsed_ns);
	TAILQ_FOREACH(tenant, &server->share.members, share.link)
		divide(tenant, now_ns, elapsed_ns);
	return !TAILQ_EMPTY(&server->share.members);
}

bool
share_may_start(struct account *account)
{
	int favour = 0;

	for (; account->parent != NULL; account = account->parent) {
		struct share *share = &account->share;
		int taken = share->fresh + share->long_running;

		if (share->limited && (share->places == 0 || taken >= share->places + favour)) {
			share->refused = true;
			return false;
		}
		/* An owner that has no place does not wait for its tenant's other owners. */
		favour = taken == 0;
	}
	return true;
}

bool
share_may_run_long(const struct account *account)
{
	for (; account->parent != NULL; account = account->parent)
		if (account->share.long_running + account->share.kept_places >=
		    account->share.places)
			return false;
	return true;
}

bool
share_in_debt(const struct account *account)
{
	for (; account->parent != NULL; account = account->parent)
		if (account->share.limited && account->share.in_debt)
			return true;
	return false;
}
