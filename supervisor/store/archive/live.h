/* supervisor/store/archive/live.h: reads a tenant's database and WAL as plain files, while workers
 * use them. It takes no lock, and trusts no byte. The layouts are those of
 * https://sqlite.org/fileformat2.html and https://sqlite.org/walformat.html. It blocks. */
#pragma once
#include "protocol/api/error.h"
#include "supervisor/store/archive/pages.h"

/* The end of a commit in a WAL, or with no frames its start. The salt is 0 if there is no WAL. */
struct wal_place {
	uint64_t salt;
	uint32_t frames;
};

struct live {
	int database, wal; /* -1 for one that is not there */
	uint32_t page_size; /* 0 if there is no database to read yet */
	uint32_t file_pages;
	bool wal_mode;
	uint64_t salt;
	uint64_t stamp; /* changes when the database's file does */
	int64_t changed_us;
};

/* Call live_close() even if it fails. */
bool live_open(struct live *, const char *folder, struct mg_error *);
void live_close(struct live *);
/* Whether the database's file is still as it was when it was opened. */
bool live_unchanged(const struct live *);
/* Where the commits end that a connection would see now. */
bool live_find_end(const struct live *, const char *folder, struct wal_place *, struct mg_error *);

struct frame {
	struct db_page page;
	uint32_t pages; /* of the database, if the frame ends a commit; otherwise 0 */
	uint64_t checksum; /* of the WAL up to here */
};

/* Reads a WAL's frames in order, many at once. Set the first four members. */
struct frames {
	const struct live *live;
	uint32_t last; /* it reads no further */
	uint8_t *buffer; /* of FRAMES_BUFFER_SIZE */
	bool may_restart; /* a writer may start the WAL over at any moment */
	uint32_t first, count; /* in the buffer */
};

#define FRAMES_BUFFER_SIZE (256 << 10)

/* Frames count from 1. The page lasts until the next call. */
bool frames_get(struct frames *, uint32_t number, struct frame *out, struct mg_error *);

/* Where each page lies in the database as of some frame. Zero is as of the WAL's start. */
struct view {
	uint32_t frames; /* that it has taken in */
	uint32_t committed; /* the last of them that ended a commit; its user sets it */
	struct view_slot *slots;
	size_t used, capacity;
	uint64_t multiplier;
};

/* Takes in the next frame, which holds this page. */
bool view_add(struct view *, uint32_t page, struct mg_error *);
void view_clear(struct view *);
/* The page's bytes, in "room" or the frames' buffer; NULL if it fails. The database had so many
 * pages at the last commit. */
const uint8_t *view_read(const struct view *, const struct frames *, uint32_t pages,
    uint32_t number, uint8_t *room, struct mg_error *);
