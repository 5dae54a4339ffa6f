/* supervisor/store/archive/record.h: what bases and segments are made of. A record is this header
 * and then a payload, which is one zstd frame or nothing. docs/formats.md gives the bytes. */
#pragma once
#include <zstd.h>

#include "supervisor/store/archive/files.h"

#define LARGEST_PAGE 65536
/* A payload is ended once it has this much, before compression. */
#define RECORD_FULL (512 << 10)
#define RECORD_MOST_RAW (RECORD_FULL + 2 * LARGEST_PAGE)
#define RECORD_MOST_BYTES (sizeof(struct record) + ZSTD_COMPRESSBOUND(RECORD_MOST_RAW))

enum {
	RECORD_OF_BASE = 1,
	RECORD_OPEN = 2, /* its last transaction, or its base, goes on in the next record */
	RECORD_SUMMED = 4, /* "sum" is set: a base before it was complete */
	RECORD_CHECKPOINTED = 8, /* the WAL may have started over since */
	RECORD_NOT_WAL = 16, /* the database's first use will change it, with no commit */
	RECORD_FOREIGN = 32, /* its last commit is another program's, so its line ends here */
};

/* Why a state does not follow from the one before. Such a state begins a line of history. */
enum record_cause {
	CAUSE_NONE,
	CAUSE_FIRST,
	CAUSE_REPLACED, /* the earlier state lasted until this one */
	CAUSE_GAP,
};

/* It describes the database after the last commit that it or an earlier record completes. */
struct record {
	char magic[4];
	uint8_t version, flags, cause, unused;
	uint32_t stored, raw; /* the payload's bytes, and those before compression */
	struct mg_id tenant;
	uint32_t page_size, pages;
	uint64_t position, epoch, sum;
	uint64_t since; /* with a cause: the last epoch of the line before */

	/* For capture to go on from. */
	uint64_t work; /* what a rebuild has to do beyond the last base */
	uint64_t stamp; /* of the database's file, as mgd last left it */
	uint64_t wal_salt, wal_checksum, wal_frames;

	uint64_t payload_check, check;
};

_Static_assert(sizeof(struct record) == 128 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
    "it is stored as it lies");

uint64_t record_checksum(const void *bytes, size_t length);
bool page_size_valid(uint32_t);

/* Completes the header, and puts it and the payload in "out", which has RECORD_MOST_BYTES. Returns
 * their length, or 0 without memory. */
size_t record_pack(ZSTD_CCtx *, struct record, const void *raw, size_t length, void *out);

/* Reads one file at a time. Zero at first. */
struct archive_reader {
	struct record record;
	int64_t offset, next; /* of that record, and of the one after it */
	struct archive_file file;
	bool damaged; /* the last failure was the fault of the file's bytes */

	/* record.c's own. */
	const struct archive_source *source;
	int fd;
	ZSTD_DCtx *zstd;
	uint8_t *window, *raw;
	int64_t window_offset, window_length;
};

enum reading {
	READ_FAILED,
	READ_RECORD,
	READ_END,
	READ_CUT, /* the file ends within a record; the error is set too */
};

bool archive_reader_open(struct archive_reader *, const struct archive_source *,
    const struct archive_file *, struct mg_error *);
/* A second reader of the same file, from its start. */
bool archive_reader_share(
    struct archive_reader *, const struct archive_reader *other, struct mg_error *);
/* Reads and checks the next header. */
enum reading archive_reader_next(struct archive_reader *, struct mg_error *);
/* Checks that record's payload. */
bool archive_reader_check(struct archive_reader *, struct mg_error *);
/* Checks and unpacks it. The bytes last until the next call; NULL if it fails. */
const uint8_t *archive_reader_payload(struct archive_reader *, struct mg_error *);
/* Whether a sound header beyond the current offset tells of a checkpoint after this position. */
bool archive_reader_finds_checkpoint(struct archive_reader *, uint64_t position);
/* Names the file and the offset, and returns false. */
bool archive_reader_fail(struct archive_reader *, const char *what, struct mg_error *);
void archive_reader_free(struct archive_reader *);
#define AUTO_READER __attribute__((cleanup(archive_reader_free))) struct archive_reader
