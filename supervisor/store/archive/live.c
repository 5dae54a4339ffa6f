#include "supervisor/store/archive/live.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/sqlite/vfs.h"
#include "protocol/system/datadir.h"
#include "protocol/system/file.h"
#include "supervisor/store/archive/record.h"

#define WAL_MAGIC 0x377f0682 /* plus 1 if its checksums read words as big-endian */
#define IN_USE_LOCK_OFFSET 128 /* in the index: each connection holds it */
#define INDEX_TRIES 1000
/* Beyond the pages that the files hold, a transaction may number those that it never writes. */
#define MOST_UNWRITTEN_PAGES (1 << 20)

/* Their numbers are big-endian. */
struct database_header {
	char magic[16];
	uint16_t page_size;
	uint8_t write_version, read_version;
};

struct wal_header {
	uint32_t magic, version, page_size, checkpoints;
	uint64_t salt;
	uint32_t checksum[2];
};

struct frame_header {
	uint32_t page, pages;
	uint64_t salt;
	uint32_t checksum[2];
};

struct view_slot {
	uint32_t page, frame;
};

/* Workers write the folder, so a name there may be a link or a pipe. */
static bool
open_file(const char *folder, const char *suffix, int *fd, struct mg_error *error)
{
	char path[PATH_MAX];

	snprintf(path, sizeof path, "%s/" MG_FILE_DATABASE "%s", folder, suffix);
	*fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	return *fd != -1 || errno == ENOENT || mg_fail_errno(error, "could not open %s", path);
}

/* What the file lacks reads as zeroes, as it does for SQLite. */
static bool
read_at(int fd, void *out, size_t length, int64_t offset, struct mg_error *error)
{
	ssize_t count = fd == -1 ? 0 : pread(fd, out, length, offset);

	if (count == -1)
		return mg_fail_errno(error, "could not read the database");
	memset((char *)out + count, 0, length - (size_t)count);
	return true;
}

static uint64_t
stamp_of(const struct stat *status)
{
	const int64_t facts[] = { (int64_t)status->st_ino, status->st_size, status->st_mtim.tv_sec,
		status->st_mtim.tv_nsec };

	return record_checksum(facts, sizeof facts);
}

static bool
read_salt(const struct live *live, uint64_t *out, struct mg_error *error)
{
	struct wal_header header;

	if (!read_at(live->wal, &header, sizeof header, 0, error))
		return false;
	*out = (be32toh(header.magic) & ~1U) == WAL_MAGIC &&
		be32toh(header.page_size) == live->page_size
	    ? header.salt
	    : 0;
	return true;
}

/* A file that is not in WAL mode is no database while a journal may be half played. */
bool
live_open(struct live *live, const char *folder, struct mg_error *error)
{
	struct database_header header;
	MG_AUTO_FD journal = -1;
	struct stat status;
	uint32_t page_size;

	*live = (struct live){ .database = -1, .wal = -1 };
	if (!open_file(folder, "", &live->database, error))
		return false;
	if (live->database == -1)
		return true;
	if (fstat(live->database, &status) == -1)
		return mg_fail_errno(error, "could not read the database");
	if (!read_at(live->database, &header, sizeof header, 0, error))
		return false;
	page_size = be16toh(header.page_size) == 1 ? LARGEST_PAGE : be16toh(header.page_size);
	live->wal_mode = header.read_version == 2;
	if (!live->wal_mode && !open_file(folder, "-journal", &journal, error))
		return false;
	if (status.st_size == 0 || (journal != -1 && lseek(journal, 0, SEEK_END) > 0))
		return true;
	if (!page_size_valid(page_size))
		return mg_fail(error, MG_QUERY_FAILED, "the database's header is damaged");
	live->page_size = page_size;
	live->file_pages = (uint32_t)MIN(howmany(status.st_size, page_size), UINT32_MAX - 1);
	live->stamp = stamp_of(&status);
	live->changed_us = status.st_mtim.tv_sec * 1000000 + status.st_mtim.tv_nsec / 1000;
	return open_file(folder, "-wal", &live->wal, error) && read_salt(live, &live->salt, error);
}

void
live_close(struct live *live)
{
	mg_file_close(&live->database);
	mg_file_close(&live->wal);
}

bool
live_unchanged(const struct live *live)
{
	struct stat status;

	return fstat(live->database, &status) == 0 && stamp_of(&status) == live->stamp;
}

static size_t
frame_size(const struct live *live)
{
	return sizeof(struct frame_header) + live->page_size;
}

static int64_t
frame_offset(const struct live *live, uint32_t number)
{
	return (int64_t)(sizeof(struct wal_header) + (number - 1) * frame_size(live));
}

static void
add_to_checksum(uint32_t sum[2], const void *bytes, size_t length, bool big_endian)
{
	uint32_t words[2];

	for (size_t at = 0; at < length; at += sizeof words) {
		memcpy(words, (const char *)bytes + at, sizeof words);
		sum[0] += (big_endian ? be32toh(words[0]) : words[0]) + sum[1];
		sum[1] += (big_endian ? be32toh(words[1]) : words[1]) + sum[0];
	}
}

static bool
checksum_is(const uint32_t sum[2], const uint32_t stored[2])
{
	return sum[0] == be32toh(stored[0]) && sum[1] == be32toh(stored[1]);
}

/* As the next connection's recovery will. */
static bool
scan_for_end(const struct live *live, uint32_t *out, struct mg_error *error)
{
	struct {
		struct frame_header header;
		uint8_t page[LARGEST_PAGE];
	} frame;
	uint32_t sum[2] = { 0 };
	struct wal_header header;
	bool big_endian, sound;

	if (!read_at(live->wal, &header, sizeof header, 0, error))
		return false;
	big_endian = be32toh(header.magic) & 1;
	add_to_checksum(sum, &header, offsetof(struct wal_header, checksum), big_endian);
	sound = checksum_is(sum, header.checksum);
	for (uint32_t number = 1; sound && number < UINT32_MAX; number++) {
		if (!read_at(
			live->wal, &frame, frame_size(live), frame_offset(live, number), error))
			return false;
		add_to_checksum(sum, &frame, offsetof(struct frame_header, salt), big_endian);
		add_to_checksum(sum, frame.page, live->page_size, big_endian);
		sound = frame.header.salt == live->salt && frame.header.page != 0 &&
		    checksum_is(sum, frame.header.checksum);
		if (sound && frame.header.pages != 0)
			*out = number;
	}
	return true;
}

/* While anyone has the database open, its index says what has been published. The WAL may hold one
 * commit more, whose writer was killed and which the next will overwrite. */
bool
live_find_end(
    const struct live *live, const char *folder, struct wal_place *end, struct mg_error *error)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = IN_USE_LOCK_OFFSET, .l_len = 1 };
	struct mg_wal_index copies[2];
	MG_AUTO_FD index = -1;

	*end = (struct wal_place){ live->salt, 0 };
	if (live->salt == 0)
		return true;
	if (!open_file(folder, "-shm", &index, error))
		return false;
	if (index == -1 || fcntl(index, F_OFD_GETLK, &lock) == -1 || lock.l_type == F_UNLCK)
		return scan_for_end(live, &end->frames, error);
	for (int i = 0; i < INDEX_TRIES; i++) {
		if (!read_at(index, copies, sizeof copies, 0, error))
			return false;
		if (memcmp(&copies[0], &copies[1], sizeof *copies) != 0)
			continue;
		if (copies->salt == 0) /* it is being recovered */
			break;
		end->frames = copies->salt == live->salt ? copies->frames : 0;
		return true;
	}
	return scan_for_end(live, &end->frames, error);
}

static bool
is_buffered(const struct frames *frames, uint32_t number)
{
	return number - frames->first < frames->count;
}

static const uint8_t *
buffered(const struct frames *frames, uint32_t number)
{
	return frames->buffer + (number - frames->first) * frame_size(frames->live);
}

bool
frames_get(struct frames *frames, uint32_t number, struct frame *out, struct mg_error *error)
{
	const struct live *live = frames->live;
	uint64_t most = (uint64_t)live->file_pages + frames->last + MOST_UNWRITTEN_PAGES;
	struct frame_header header;
	const uint8_t *bytes;

	if (!is_buffered(frames, number)) {
		frames->first = number;
		frames->count =
		    (uint32_t)MIN(FRAMES_BUFFER_SIZE / frame_size(live), frames->last - number + 1);
		if (!read_at(live->wal, frames->buffer, frames->count * frame_size(live),
			frame_offset(live, number), error))
			return false;
	}
	bytes = buffered(frames, number);
	memcpy(&header, bytes, sizeof header);
	*out = (struct frame){ { be32toh(header.page), live->page_size, bytes + sizeof header },
		be32toh(header.pages), (uint64_t)header.checksum[1] << 32 | header.checksum[0] };
	return (header.salt == live->salt && out->page.number != 0 &&
		   MAX(out->page.number, out->pages) < MIN(most, UINT32_MAX)) ||
	    mg_fail(error, MG_QUERY_FAILED, "frame %u of the WAL is damaged", number);
}

/* Its own, or the free one where it would be. The multiplier is secret, so that a tenant cannot
 * choose pages that collide. */
static struct view_slot *
slot_of(const struct view *view, uint32_t page)
{
	size_t index = (size_t)(page * view->multiplier >> 32);

	while (
	    view->slots[index &= view->capacity - 1].page != 0 && view->slots[index].page != page)
		index++;
	return &view->slots[index];
}

static bool
grow(struct view *view)
{
	struct view old = *view;

	view->capacity = MAX(2 * old.capacity, 64);
	if ((view->slots = calloc(view->capacity, sizeof *view->slots)) == NULL) {
		*view = old;
		return false;
	}
	if (old.capacity == 0)
		arc4random_buf(&view->multiplier, sizeof view->multiplier);
	view->multiplier |= 1;
	for (size_t i = 0; i < old.capacity; i++)
		if (old.slots[i].page != 0)
			*slot_of(view, old.slots[i].page) = old.slots[i];
	free(old.slots);
	return true;
}

bool
view_add(struct view *view, uint32_t page, struct mg_error *error)
{
	struct view_slot *slot;

	if (2 * view->used >= view->capacity && !grow(view))
		return mg_fail_errno(error, "could not read the WAL");
	slot = slot_of(view, page);
	view->used += slot->page == 0;
	*slot = (struct view_slot){ page, ++view->frames };
	return true;
}

void
view_clear(struct view *view)
{
	free(view->slots);
	*view = (struct view){ 0 };
}

const uint8_t *
view_read(const struct view *view, const struct frames *frames, uint32_t pages, uint32_t number,
    uint8_t *room, struct mg_error *error)
{
	const struct live *live = frames->live;
	uint32_t frame = view->slots != NULL ? slot_of(view, number)->frame : 0;
	uint64_t salt = live->salt;

	/* Beyond the end, only the transaction under way has written anything. */
	if (number > pages && frame <= view->committed)
		return memset(room, 0, live->page_size);
	if (frame != 0 && is_buffered(frames, frame))
		return buffered(frames, frame) + sizeof(struct frame_header);
	if (frame != 0 &&
	    (!read_at(live->wal, room, live->page_size,
		 frame_offset(live, frame) + (int64_t)sizeof(struct frame_header), error) ||
		(frames->may_restart && !read_salt(live, &salt, error))))
		return NULL;
	/* A WAL that starts over gets its new salt first, and only once the file has every page. */
	return (frame != 0 && salt == live->salt) ||
		read_at(live->database, room, live->page_size,
		    (int64_t)(number - 1) * live->page_size, error)
	    ? room
	    : NULL;
}
