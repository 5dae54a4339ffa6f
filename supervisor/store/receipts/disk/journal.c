#include "supervisor/store/receipts/disk/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system/fault.h"
#include "protocol/system/file.h"
#include "shm/clock.h"

#define NEW_PATH JOURNAL_PATH ".new"
#define BLOCK_SIZE 4096
#define LARGEST_FILL (64 * (size_t)BLOCK_SIZE)
#define RECORDS_PER_WRITE 128

static bool
faulted(const char *point)
{
	if (!mg_fault(point))
		return false;
	errno = EIO;
	return true;
}

static void
write_records(struct journal *journal, const uint8_t *bytes, size_t length)
{
	if (journal->failure != 0)
		return;
	if (faulted("receipt-write") || !mg_file_write(journal->fd, bytes, length, journal->end))
		journal->failure = errno;
	else
		journal->end += length;
}

/* Writes zeroes ahead of the records. A sync is cheaper for bytes that overwrite others: growing
 * the file, or using fallocate's extents, also commits the file system's own journal. The stretch
 * grows with what this process has written, so a single write pays for one block. A failure is
 * ignored, since there may still be room for the record. */
static void
fill_ahead(struct journal *journal)
{
	static uint8_t zeroes[LARGEST_FILL + BLOCK_SIZE];
	uint64_t ahead = MIN(journal->end - journal->start, LARGEST_FILL);
	uint64_t target = roundup(journal->end + MAX(ahead, JOURNAL_RECORD_SIZE), BLOCK_SIZE);

	if (pwrite(journal->fd, zeroes, target - journal->end, (off_t)journal->end) > 0)
		journal->filled = target;
}

void
journal_append(struct journal *journal, struct journal_record record)
{
	uint8_t bytes[JOURNAL_RECORD_SIZE];

	if (!journal_usable(journal))
		return;
	if (journal->end >= journal->filled)
		fill_ahead(journal);
	record.offset = journal->end;
	record.file_id = journal->id;
	record.synced = journal->synced;
	journal_record_encode(&record, bytes);
	write_records(journal, bytes, sizeof bytes);
}

void
journal_close(struct journal *journal)
{
	if (journal->fd != -1)
		close(journal->fd);
	journal->fd = -1;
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
	    ((mkdir(MG_DIR_RECEIPTS, 0700) == -1 && errno != EEXIST) || !mg_folder_sync(".")))
		return -1;
	journal_abandon();
	return open(NEW_PATH, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static void
write_items(struct journal *journal, const struct ledger_list *items)
{
	uint8_t bytes[RECORDS_PER_WRITE * JOURNAL_RECORD_SIZE];
	const struct ledger_item *item;
	size_t length = 0;

	TAILQ_FOREACH(item, items, link) {
		struct journal_record record = ledger_item_record(item);

		record.offset = journal->end + length;
		record.file_id = journal->id;
		journal_record_encode(&record, bytes + length);
		length += JOURNAL_RECORD_SIZE;
		if (length < sizeof bytes && TAILQ_NEXT(item, link) != NULL)
			continue;
		write_records(journal, bytes, length);
		length = 0;
	}
}

void
journal_begin(struct journal *journal, int fd, struct ledger *ledger)
{
	uint64_t size = (1 + ledger->open_count + ledger->backlog_count) * JOURNAL_RECORD_SIZE;
	uint8_t bytes[JOURNAL_RECORD_SIZE];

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
	write_records(journal, bytes, sizeof bytes);
	write_items(journal, &ledger->open);
	write_items(journal, &ledger->backlog);
}

bool
journal_install(int fd)
{
	if (fdatasync(fd) == -1 || faulted("receipt-before-rename") ||
	    rename(NEW_PATH, JOURNAL_PATH) == -1) {
		journal_abandon();
		return false;
	}
	return !faulted("receipt-after-rename") && mg_folder_sync(MG_DIR_RECEIPTS);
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
