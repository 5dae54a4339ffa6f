#include "supervisor/store/receipts/disk/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system/file.h"

#define WINDOW_SIZE (16 * (size_t)JOURNAL_RECORD_SIZE)

struct reader {
	int fd;
	uint64_t offset; /* of the window */
	bool loaded, unreadable;
	bool header_valid;
	struct journal_header header;
	uint8_t window[WINDOW_SIZE];
};

/* What lies past the end of the file, or cannot be read, comes back as zeroes. */
static const uint8_t *
bytes_at(struct reader *reader, uint64_t offset)
{
	uint64_t start = offset - offset % WINDOW_SIZE;

	if (!reader->loaded || reader->offset != start) {
		memset(reader->window, 0, WINDOW_SIZE);
		reader->unreadable =
		    pread(reader->fd, reader->window, WINDOW_SIZE, (off_t)start) == -1;
		reader->offset = start;
		reader->loaded = true;
	}
	return reader->window + (offset - start);
}

static bool
read_record(struct reader *reader, uint64_t offset, struct journal_record *record)
{
	return journal_record_decode(bytes_at(reader, offset), record) &&
	    record->offset == offset &&
	    (!reader->header_valid || record->file_id == reader->header.file_id);
}

/* This is a pass of its own so that, beside a writer, each record below the answer was whole before
 * the second pass reads it. */
static uint64_t
highest_synced(struct reader *reader, uint64_t size)
{
	uint64_t synced = MAX(reader->header.synced, JOURNAL_RECORD_SIZE);
	struct journal_record record;

	for (uint64_t offset = JOURNAL_RECORD_SIZE; offset < size; offset += JOURNAL_RECORD_SIZE)
		if (read_record(reader, offset, &record))
			synced = MAX(synced, record.synced);
	reader->loaded = false;
	return synced;
}

static void
note_damage(struct ledger *ledger, struct replay *replay, uint64_t offset, uint64_t records)
{
	struct ledger_item *item;

	if (replay->damaged_records == 0)
		replay->first_damage = offset;
	replay->damaged_records += records;
	/* The lost record may have been the outcome of any intent that is open here. */
	TAILQ_FOREACH_REVERSE(item, &ledger->open, ledger_list, link) {
		if (item->doubtful)
			break;
		item->doubtful = true;
	}
}

static bool
replay_records(struct reader *reader, struct ledger *ledger, struct replay *replay)
{
	uint64_t offset;
	bool sealed = false;

	for (offset = JOURNAL_RECORD_SIZE; offset < replay->size; offset += JOURNAL_RECORD_SIZE) {
		struct journal_record record;

		if (read_record(reader, offset, &record)) {
			if (!ledger_replay(ledger, &record))
				return false;
			sealed = record.kind == JOURNAL_SEAL && record.synced == offset;
			replay->end = offset + JOURNAL_RECORD_SIZE;
		} else if (offset < replay->synced || reader->unreadable) {
			note_damage(ledger, replay, offset, 1);
		} else if (!journal_record_unused(bytes_at(reader, offset)) &&
		    replay->torn_records++ == 0) {
			replay->first_torn = offset;
		}
	}
	if (offset < replay->synced)
		note_damage(
		    ledger, replay, offset, (replay->synced - offset) / JOURNAL_RECORD_SIZE);
	replay->clean = sealed && replay->damaged_records == 0 && replay->torn_records == 0;
	return true;
}

static bool
replay_file(int fd, struct ledger *ledger, struct replay *replay, struct mg_error *error)
{
	struct reader reader = { .fd = fd };
	uint32_t version = header_version(bytes_at(&reader, 0));
	struct stat file;

	if (version > RECEIPTS_VERSION)
		return mg_fail(error, MG_QUERY_FAILED,
		    JOURNAL_PATH " has format version %u, and this mgd reads only up to %d; "
				 "run the newer Mudguard that wrote it",
		    version, RECEIPTS_VERSION);
	if (fstat(fd, &file) == -1)
		return mg_fail_errno(error, "could not read " JOURNAL_PATH);
	reader.header_valid = header_decode(bytes_at(&reader, 0), &reader.header);
	if (!reader.header_valid)
		note_damage(ledger, replay, 0, 1);
	ledger->last_stamp = reader.header.last_stamp;
	ledger->moved = reader.header.moved;
	ledger->since = reader.header.since;
	replay->exists = true;
	replay->file_id = reader.header.file_id;
	replay->size = (uint64_t)file.st_size;
	replay->synced = highest_synced(&reader, replay->size);
	return replay_records(&reader, ledger, replay) ||
	    mg_fail_errno(error, "could not read " JOURNAL_PATH);
}

bool
journal_replay(struct ledger *ledger, struct replay *out, struct mg_error *error)
{
	MG_AUTO_FD fd = open(JOURNAL_PATH, O_RDONLY | O_CLOEXEC);

	*out = (struct replay){ 0 };
	if (fd == -1)
		return errno == ENOENT || mg_fail_errno(error, "could not open " JOURNAL_PATH);
	return replay_file(fd, ledger, out, error);
}

bool
journal_resume(struct journal *journal, const struct replay *replay, struct mg_error *error)
{
	*journal = (struct journal){ .fd = open(JOURNAL_PATH, O_WRONLY | O_CLOEXEC),
		.id = replay->file_id,
		.synced = replay->synced,
		.start = replay->end,
		.end = replay->end,
		.filled = replay->size };
	return journal->fd != -1 || mg_fail_errno(error, "could not open " JOURNAL_PATH);
}
