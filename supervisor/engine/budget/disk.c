#include "supervisor/engine/budget/disk.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "supervisor/engine/budget/account.h"
#include "supervisor/engine/history/history.h"
#include "supervisor/engine/tenant/tenant.h"
#include "supervisor/process/pool.h"
#include "supervisor/store/receipts/history/expire.h"

#define HEADROOM_PART 32
#define HISTORY_PART 2
#define TEMPORARY_HEADROOMS 2
#define READ_PART 8 /* of the free space, that reads may have whatever the tenant holds */
/* A lease that is being written counts twice, so all of a tenant's stay well within its headroom.
 */
#define LEASED_PART 64
#define LONGEST_LEASE (INT64_C(8) << 20)
/* With this much room, the free space is looked at only now and then. */
#define PLENTY (LEASED_PART * LONGEST_LEASE)
#define LOOK_EVERY_NS (20 * MG_NS_PER_MS)
#define MOST_BYTES (INT64_C(1) << 48) /* that a worker is believed */

struct disk {
	int fd;
	int64_t free, looked_ns; /* as last seen, less what has been spent since */
	int64_t owed; /* to all tenants' checkpoints */
};

struct disk *
disk_new(int data_fd)
{
	struct disk *disk = calloc(1, sizeof *disk);

	if (disk != NULL)
		disk->fd = data_fd;
	return disk;
}

static int64_t
unused(const struct engine *engine)
{
	return engine->disk->free - engine->disk->owed - engine->account->disk.leased;
}

/* History makes way for all else, so it counts as free, unless a remote archive depends on it. */
static int64_t
unpromised(const struct engine *engine)
{
	return unused(engine) + (engine->remote == NULL ? engine->account->disk.history : 0);
}

/* The most that can be added to what is held, if that must leave this much free for each byte. */
static double
most_leaving(double spare, double held, double for_each)
{
	return (spare - held * for_each) / (1 + for_each);
}

/* How much more the account may take, if it must leave free that many times its headroom. */
static int64_t
share(const struct engine *engine, const struct account *account, int times)
{
	double reserve = (double)engine->settings->min_free_space;
	double lent = (double)(engine->account->disk.borrowed - account->disk.borrowed);
	double spare = (double)unpromised(engine) + MIN(lent, reserve / 2) - reserve;
	double held = (double)(account->bytes[RESOURCE_DISK] - account->disk.history);
	double scale = times * (double)engine->settings->weight / (double)account->weight;
	double while_small = most_leaving(spare, held, scale + scale / HEADROOM_PART);
	double once_large = most_leaving(spare - times * reserve, held, scale / HEADROOM_PART);

	return (int64_t)MAX(MAX(while_small, once_large), 0);
}

static int64_t
free_before_loans(const struct engine *engine)
{
	return unpromised(engine) + engine->account->disk.borrowed;
}

static int64_t
credit(const struct engine *engine, const struct account *account)
{
	int64_t lendable = free_before_loans(engine) / 2 - engine->account->disk.borrowed;

	return MAX((lendable - account->disk.borrowed) / 2, 0);
}

struct room {
	int64_t bytes[MG_NSPACE_KINDS];
};

static struct room
room_of(const struct engine *engine, const struct account *account)
{
	int64_t data = share(engine, account, 1);
	int64_t copy = share(engine, account, TEMPORARY_HEADROOMS);
	int64_t rewrite = MAX(data, credit(engine, account));
	int64_t small_read = free_before_loans(engine) / READ_PART - account->disk.claimed;

	return (struct room){ { [MG_SPACE_DATA] = data,
	    [MG_SPACE_REWRITE] = rewrite,
	    [MG_SPACE_READ] = MAX(copy, MIN(small_read, rewrite)),
	    [MG_SPACE_COPY] = copy } };
}

static struct history_room
history_room(const struct engine *engine)
{
	int64_t held = engine->account->disk.history;
	int64_t spare = unused(engine) - engine->settings->min_free_space;
	int64_t all = MAX(spare + held, 0) / HISTORY_PART;

	return (struct history_room){ all, all - held, MAX(spare, unused(engine) / 2) };
}

static void
check_history(const struct engine *engine)
{
	if (history_room(engine).left < 0)
		histories_make_room(engine);
}

/* A local file system answers from memory. If it fails, the last figure stands. */
static struct room
look(const struct engine *engine, const struct account *account, int64_t need)
{
	struct disk *disk = engine->disk;
	struct room room = room_of(engine, account);
	int64_t now_ns = mg_now_ns();
	struct statvfs status;

	if ((room.bytes[MG_SPACE_COPY] - need >= PLENTY &&
		now_ns - disk->looked_ns < LOOK_EVERY_NS) ||
	    fstatvfs(disk->fd, &status) == -1)
		return room;
	disk->free = (int64_t)(status.f_bavail * status.f_frsize);
	disk->looked_ns = now_ns;
	check_history(engine);
	return room_of(engine, account);
}

static void
set_loan(struct account *account, int64_t bytes)
{
	account->parent->disk.borrowed += bytes - account->disk.borrowed;
	account->disk.borrowed = bytes;
}

/* While an account is in debt, all that it takes adds to the debt, and all that it frees repays. */
static void
charge(struct account *account, int64_t bytes)
{
	account_hold(account, RESOURCE_DISK, bytes);
	if (account->disk.borrowed > 0)
		set_loan(account, MAX(account->disk.borrowed + bytes, 0));
}

/* Charges what is within its room. */
static void
take(struct account *account, const struct room *room, int64_t bytes)
{
	account_hold(account, RESOURCE_DISK, bytes);
	set_loan(account, bytes > room->bytes[MG_SPACE_DATA] ? account->disk.borrowed + bytes : 0);
}

/* Returns by how much the claim has grown. */
static int64_t
set_claim(struct account *account, struct mg_space_claim *claim, int64_t leased, int64_t held)
{
	int64_t growth = leased + held - claim->leased - claim->held;

	account->disk.leased += leased - claim->leased;
	account->parent->disk.leased += leased - claim->leased;
	account->disk.claimed += growth;
	*claim = (struct mg_space_claim){ leased, held };
	return growth;
}

struct mg_lease
disk_lease(struct engine *engine, struct account *account, struct mg_space_claim *claim,
    enum mg_space_kind kind, int64_t need)
{
	struct room room = look(engine, account, need);
	/* It borrows only once it has to. */
	int64_t most = need <= room.bytes[MG_SPACE_DATA]
	    ? MIN(room.bytes[kind], room.bytes[MG_SPACE_DATA])
	    : room.bytes[kind];
	int64_t bytes =
	    MAX(need, MIN((most / LEASED_PART - account->disk.leased) / 2, LONGEST_LEASE));
	struct mg_lease lease = { .held = account->bytes[RESOURCE_DISK] };

	if (bytes == 0 || bytes > most)
		return lease;
	lease.bytes = bytes;
	for (unsigned other = 0; other < MG_NSPACE_KINDS; other++)
		lease.kinds |= (unsigned)(bytes <= room.bytes[other]) << other;
	take(account, &room, set_claim(account, claim, bytes, claim->held));
	return lease;
}

static int64_t
spend(struct engine *engine, struct account *account, struct mg_space_claim *claim, int64_t unspent,
    int64_t held)
{
	unspent = MIN(unspent, claim->leased);
	engine->disk->free -= claim->leased - unspent;
	return set_claim(account, claim, unspent, held);
}

void
disk_settle(struct engine *engine, struct account *account, struct mg_space_claim *claim,
    int64_t unspent, int64_t held)
{
	charge(account, spend(engine, account, claim, unspent, held));
}

static void
end_lease(struct account *account, struct mg_space_claim *claim)
{
	charge(account, set_claim(account, claim, 0, claim->held));
}

void
disk_rest(struct worker *worker)
{
	end_lease(((struct tenant *)worker->owner)->account, &worker->claim);
}

struct mg_lease
disk_offer(struct worker *worker, enum mg_space_kind kind)
{
	struct tenant *tenant = worker->owner;

	end_lease(tenant->account, &worker->claim);
	if (!tenant->disk.known)
		return (struct mg_lease){ 0 };
	return disk_lease(tenant->engine, tenant->account, &worker->claim, kind, 0);
}

static int64_t
total(const struct mg_database_size *size)
{
	return size->file + size->wal + size->owed;
}

/* Returns by how much it has grown. */
static int64_t
set_database(struct tenant *tenant, struct mg_database_size size)
{
	struct mg_database_size *old = &tenant->disk.database;
	struct disk *disk = tenant->engine->disk;
	int64_t growth = total(&size) - total(old);

	if (size.owed < old->owed) /* a checkpoint may have written that */
		disk->looked_ns = 0;
	disk->owed += size.owed - old->owed;
	*old = size;
	return growth;
}

void
disk_set_database(struct tenant *tenant, struct mg_database_size size)
{
	charge(tenant->account, set_database(tenant, size));
}

static int64_t
believe(int64_t bytes)
{
	return MAX(MIN(bytes, MOST_BYTES), 0);
}

/* Only the turn's holder sees sizes that nobody is changing. Another's will do until then. */
void
disk_hear(struct worker *worker, const struct mg_message *message, bool holds_turn)
{
	const struct mg_space_report *report = &message->space;
	struct tenant *tenant = worker->owner;
	int64_t growth = spend(tenant->engine, tenant->account, &worker->claim,
	    believe(report->unspent), believe(report->temporary));

	if (report->measured && (holds_turn || !tenant->disk.known)) {
		growth += set_database(tenant,
		    (struct mg_database_size){ believe(report->database.file),
			believe(report->database.wal), believe(report->database.owed) });
		tenant->disk.known = true;
	}
	charge(tenant->account, growth);
	if (mg_message_ends_lease(message))
		end_lease(tenant->account, &worker->claim);
}

void
disk_worker_gone(struct worker *worker, bool held_turn)
{
	struct tenant *tenant = worker->owner;

	disk_settle(tenant->engine, tenant->account, &worker->claim, 0, 0);
	tenant->disk.known &= !held_turn;
}

bool
disk_wal_is_in_the_way(const struct tenant *tenant)
{
	return tenant->disk.database.wal > share(tenant->engine, tenant->account, 1) / 2;
}

/* Once receipts have taken half of what the tenant could borrow, its oldest ones make way. */
bool
disk_take_receipt(struct tenant *tenant, struct mg_error *error)
{
	struct room room = look(tenant->engine, tenant->account, BYTES_PER_OUTCOME);
	struct tenant_disk *own = &tenant->disk;

	if (room.bytes[MG_SPACE_DATA] >= BYTES_PER_OUTCOME)
		own->borrowed_receipts = own->receipts_limit = 0;
	else if (own->receipts_limit == 0 &&
	    (own->borrowed_receipts += BYTES_PER_OUTCOME) > free_before_loans(tenant->engine) / 8)
		own->receipts_limit = own->receipts;
	if (room.bytes[MG_SPACE_REWRITE] < BYTES_PER_OUTCOME)
		return mg_space_refuse(error, MG_SPACE_REWRITE,
		    tenant->account->bytes[RESOURCE_DISK],
		    tenant->engine->settings->min_free_space);
	own->receipts += BYTES_PER_OUTCOME;
	take(tenant->account, &room, BYTES_PER_OUTCOME);
	return true;
}

int64_t
disk_count_receipts(void *engine, const struct mg_id *id, int64_t bytes)
{
	struct tenant *tenant = tenant_find_id(engine, id);

	if (tenant == NULL)
		return 0;
	charge(tenant->account, bytes - tenant->disk.receipts);
	tenant->disk.receipts = bytes;
	return tenant->disk.receipts_limit;
}

void
disk_add_history(struct tenant *tenant, int64_t bytes)
{
	struct account *account = tenant->account;

	account_hold(account, RESOURCE_DISK, bytes);
	account->disk.history += bytes;
	account->parent->disk.history += bytes;
	/* The disk's next figure has the bytes that were there before mgd knew of them. */
	if (bytes < 0 || bytes > LONGEST_LEASE)
		tenant->engine->disk->looked_ns = 0;
	else
		tenant->engine->disk->free -= bytes;
	if (bytes > 0)
		look(tenant->engine, account, 0);
}

struct history_room
disk_history_room(const struct engine *engine)
{
	look(engine, engine->account, 0);
	return history_room(engine);
}

int64_t
disk_other_bytes(const struct tenant *tenant)
{
	const struct account *account = tenant->account;

	return account->bytes[RESOURCE_DISK] - account->disk.leased - tenant->disk.database.file -
	    tenant->disk.database.wal;
}

void
disk_forget(struct tenant *tenant)
{
	if (tenant->account == NULL)
		return;
	charge(tenant->account,
	    set_database(tenant, (struct mg_database_size){ 0 }) - tenant->disk.receipts);
}
