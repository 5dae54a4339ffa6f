#include "supervisor/store/receipts/disk/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system/fault.h"
#include "shm/clock.h"

#define NEW_PATH JOURNAL_PATH ".new"
#define BLOCK_SIZE 4096
#define LARGEST_FILL (64 * (size_t)BLOCK_SIZE)
#define SLOTS_PER_WRITE 128

static bool
faulted(const char *point)
{
	if (!mg_fault(point))
		return false;
	errno = EIO;
	return true;
}

static void
write_slots(struct journal *journal, const uint8_t *bytes, size_t length)
{
	while (length > 0 && journal->failure == 0) {
		ssize_t count = faulted("receipt-write")
		    ? -1
		    : pwrite(journal->fd, bytes, length, (off_t)journal->end);

		if (count == -1) {
			journal->failure = errno;
			return;
		}
		bytes += count;
		length -= (size_t)count;
		journal->end += (size_t)count;
	}
}

/* Syncing bytes that overwrite others needs no commit of the file system's own journal, as growing
 * the file or using fallocate's extents does. The stretch of zeroes grows with what this process
 * has written, so a single write pays for one block. If the zeroes do not fit, the slot may. */
static void
fill_ahead(struct journal *journal)
{
	static uint8_t zeroes[LARGEST_FILL + BLOCK_SIZE];
	uint64_t ahead = MIN(journal->end - journal->start, LARGEST_FILL);
	uint64_t target = roundup(journal->end + MAX(ahead, SLOT_SIZE), BLOCK_SIZE);

	if (pwrite(journal->fd, zeroes, target - journal->end, (off_t)journal->end) > 0)
		journal->filled = target;
}

void
journal_append(struct journal *journal, struct slot slot)
{
	uint8_t bytes[SLOT_SIZE];

	if (!journal_usable(journal))
		return;
	if (journal->end >= journal->filled)
		fill_ahead(journal);
	slot.offset = journal->end;
	slot.file_id = journal->id;
	slot.synced = journal->synced;
	slot_encode(&slot, bytes);
	write_slots(journal, bytes, sizeof bytes);
}

void
journal_close(struct journal *journal)
{
	if (journal->fd != -1)
		close(journal->fd);
	journal->fd = -1;
}

static bool
sync_directory(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool ok = fd != -1 && fsync(fd) == 0;

	if (fd != -1)
		close(fd);
	return ok;
}

bool
journal_sync_folder(void)
{
	return sync_directory(MG_DIR_RECEIPTS);
}

void
journal_abandon(void)
{
	int cause = errno;

	unlink(NEW_PATH);
	errno = cause;
}

int
journal_create(void)
{
	/* Before the first file, the folder's own name may not be on the disk. */
	if (access(JOURNAL_PATH, F_OK) == -1 &&
	    ((mkdir(MG_DIR_RECEIPTS, 0700) == -1 && errno != EEXIST) || !sync_directory(".")))
		return -1;
	journal_abandon();
	return open(NEW_PATH, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static void
write_passages(struct journal *journal, const struct passage_list *passages)
{
	uint8_t bytes[SLOTS_PER_WRITE * SLOT_SIZE];
	const struct passage *passage;
	size_t length = 0;

	TAILQ_FOREACH(passage, passages, link) {
		struct slot slot = passage_slot(passage);

		slot.offset = journal->end + length;
		slot.file_id = journal->id;
		slot_encode(&slot, bytes + length);
		length += SLOT_SIZE;
		if (length < sizeof bytes && TAILQ_NEXT(passage, link) != NULL)
			continue;
		write_slots(journal, bytes, length);
		length = 0;
		if (journal->failure != 0)
			return;
	}
}

void
journal_begin(struct journal *journal, int fd, struct ledger *ledger)
{
	uint64_t size = (1 + ledger->open_count + ledger->backlog_count) * SLOT_SIZE;
	uint8_t bytes[SLOT_SIZE];

	*journal = (struct journal){ .fd = fd, .start = size };
	randombytes_buf(&journal->id, sizeof journal->id);
	if (ledger->since == 0)
		ledger->since = mg_unix_us();
	/* Nobody reads the file before it is installed, and by then all of this is synced. */
	header_encode(&(struct journal_header){ .file_id = journal->id,
			  .synced = size,
			  .last_stamp = ledger->last_stamp,
			  .moved = ledger->moved,
			  .since = ledger->since },
	    bytes);
	write_slots(journal, bytes, sizeof bytes);
	write_passages(journal, &ledger->open);
	write_passages(journal, &ledger->backlog);
}

bool
journal_install(int fd)
{
	if (fdatasync(fd) == -1 || faulted("receipt-before-rename") ||
	    rename(NEW_PATH, JOURNAL_PATH) == -1) {
		journal_abandon();
		return false;
	}
	return !faulted("receipt-after-rename") && journal_sync_folder();
}

bool
journal_replace(struct journal *journal, struct ledger *ledger, struct mg_error *error)
{
	int fd;

	journal_close(journal);
	if ((fd = journal_create()) != -1)
		journal_begin(journal, fd, ledger);
	if (fd == -1 || (journal->failure == 0 && !journal_install(fd)))
		journal->failure = errno;
	if (journal->failure == 0) {
		journal->synced = journal->end;
		return true;
	}
	journal_abandon();
	errno = journal->failure;
	return mg_fail_errno(error, "could not write " JOURNAL_PATH);
}
