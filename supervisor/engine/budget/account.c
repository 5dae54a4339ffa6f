#include "supervisor/engine/budget/account.h"

#include <math.h>
#include <stdlib.h>

#include "shm/clock.h"

/* Use counts for 1/e as much after this long, so being idle earns only a bounded lead. */
#define LOAD_NS (100.0 * MG_NS_PER_MS)
#define KEEP_UNUSED_NS MG_NS_PER_S

static int
compare_ids(const struct account *a, const struct account *b)
{
	return mg_id_compare(&a->id, &b->id);
}

/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that a freed one has left the tree */
RB_GENERATE_INTERNAL(owner_tree, account, by_id, compare_ids, __attribute__((unused)) static)

static bool
is_owner(const struct account *account)
{
	return account->parent != NULL && account->parent->parent != NULL;
}

struct account *
account_new(struct account *parent)
{
	struct account *account = malloc(sizeof *account);

	if (account != NULL)
		*account = (struct account){ .parent = parent != NULL ? account_ref(parent) : NULL,
			.weight = 1,
			.line.waiting = TAILQ_HEAD_INITIALIZER(account->line.waiting),
			.line.following = TAILQ_HEAD_INITIALIZER(account->line.following),
			.share.members = TAILQ_HEAD_INITIALIZER(account->share.members),
			.references = 1,
			.unused = TAILQ_HEAD_INITIALIZER(account->unused) };
	return account;
}

static void
forget_unused(struct account *server)
{
	int64_t before_ns = mg_now_ns() - KEEP_UNUSED_NS;
	struct account *owner, *next;

	TAILQ_FOREACH_SAFE(owner, &server->unused, unused_link, next) {
		if (owner->unused_ns > before_ns)
			break;
		TAILQ_REMOVE(&server->unused, owner, unused_link);
		RB_REMOVE(owner_tree, &owner->parent->owners, owner);
		account_unref(owner->parent);
		free(owner);
	}
}

struct account *
account_of_owner(struct account *tenant, const struct mg_id *owner)
{
	struct account key, *account;

	key.id = *owner;
	if ((account = RB_FIND(owner_tree, &tenant->owners, &key)) != NULL)
		return account_ref(account);
	forget_unused(tenant->parent);
	if ((account = account_new(tenant)) == NULL)
		return account_ref(tenant);
	account->id = *owner;
	RB_INSERT(owner_tree, &tenant->owners, account);
	return account;
}

struct account *
account_ref(struct account *account)
{
	if (account->references++ == 0)
		TAILQ_REMOVE(&account->parent->parent->unused, account, unused_link);
	return account;
}

void
account_unref(struct account *account)
{
	while (account != NULL && --account->references == 0) {
		struct account *parent = account->parent;

		if (is_owner(account)) {
			account->unused_ns = mg_now_ns();
			TAILQ_INSERT_TAIL(&parent->parent->unused, account, unused_link);
			return;
		}
		free(account);
		account = parent;
	}
}

static double
load_at(const struct account *account, int64_t now_ns)
{
	return account->load * exp((double)(account->load_ns - now_ns) / LOAD_NS);
}

void
account_charge(struct account *account, int64_t cpu_ns)
{
	int64_t now_ns = mg_now_ns();

	for (; account != NULL; account = account->parent) {
		account->cpu_ns += cpu_ns;
		account->load = load_at(account, now_ns) + (double)cpu_ns / LOAD_NS;
		account->load_ns = now_ns;
	}
}

double
account_load(const struct account *account)
{
	return load_at(account, mg_now_ns());
}

/* Owners are compared only within one tenant. */
static void
find_rivals(const struct account **a, const struct account **b)
{
	if ((*a)->parent == (*b)->parent)
		return;
	*a = is_owner(*a) ? (*a)->parent : *a;
	*b = is_owner(*b) ? (*b)->parent : *b;
}

bool
account_goes_first(const struct account *a, const struct account *b)
{
	int64_t when_ns;

	find_rivals(&a, &b);
	when_ns = a->load_ns > b->load_ns ? a->load_ns : b->load_ns;
	return a != b &&
	    load_at(a, when_ns) / (double)a->weight < load_at(b, when_ns) / (double)b->weight;
}

void
account_hold(struct account *account, enum resource resource, int64_t bytes)
{
	for (; account != NULL; account = account->parent)
		account->bytes[resource] += bytes;
}

bool
account_holds_more(const struct account *a, const struct account *b, enum resource resource)
{
	find_rivals(&a, &b);
	return (double)a->bytes[resource] / (double)a->weight >
	    (double)b->bytes[resource] / (double)b->weight;
}
