/* supervisor/store/remote/entry.h: the objects of a remote archive, and their bytes.
 *
 *   log/N        what happened next. Numbers have no holes, and each is written once, by one node
 *   snapshots/N  all that the log held before log/N
 *   packs/N-M    pieces of tenants' files, or a batch of outcomes; the Mth of the run begun at
 * log/N node         the id of the node that writes the log, or is about to
 *
 * A log object, a snapshot and a batch are a head and then entries. An entry is its kind and its
 * length, in 4 bytes each, and then so many bytes. Numbers are little-endian. */
#pragma once
#include "protocol/api/id.h"
#include "supervisor/store/objects/objects.h"

#define REMOTE_VERSION 1
#define KEY_LOG "log/"
#define KEY_SNAPSHOTS "snapshots/"
#define KEY_PACKS "packs/"
#define KEY_NODE "node"

enum {
	HEAD_LAGGED = 1, /* commits may have been acknowledged that are not in this object */
	HEAD_CLAIM = 2, /* the first object of a run of mgd */
};

struct object_head {
	char magic[8];
	uint64_t version;
	struct mg_id checksum; /* mg_id_hash() of all that follows it */
	uint64_t number, flags;
	uint64_t snapshot; /* the newest that its writer had stored; 0 for none */
	struct mg_id node;
	struct mg_id run; /* random, so that no two runs write the same bytes */
};

enum entry_kind {
	ENTRY_FENCE = 1, /* the number of a recovery's claim, which is never deleted */
	ENTRY_CATALOG, /* the whole file */
	ENTRY_CHANGES, /* to it, as a SQLite changeset */
	ENTRY_TOKEN, /* the hash of the token in admin.token; zeroes if there is none */
	ENTRY_RECEIPTS, /* see receipts/copy.c for these four */
	ENTRY_RECORD,
	ENTRY_OUTCOME,
	ENTRY_NOTE,
	ENTRY_BATCH, /* see index.h for these five */
	ENTRY_PIECE,
	ENTRY_REMOVAL,
	ENTRY_UNSTORED,
	ENTRY_ARRIVING,
};

struct log_entry {
	enum entry_kind kind;
	const char *bytes; /* not aligned */
	size_t length;
};

/* Where something lies: in log/NUMBER if the part is 0, or else in packs/NUMBER-PART. */
struct place {
	uint64_t number, part, offset;
};

struct key {
	char text[64];
};

struct key key_of_number(const char *prefix, uint64_t number);
struct key key_of_place(const struct place *);
/* Of a log object, a snapshot or a pack. False for a key that is not the archive's. */
bool key_parse(const char *key, const char *prefix, struct place *out);

/* Both leave a failure in the buffer. With the second, the caller adds the bytes. */
void entry_add(struct mg_buffer *, enum entry_kind, const void *bytes, size_t length);
void entry_begin(struct mg_buffer *, enum entry_kind, size_t length);
/* Reads the entry at *offset and moves that on. False at the end. */
bool entry_next(const struct mg_buffer *, size_t *offset, struct log_entry *out);
/* Copies the entry's first bytes, or fails if it has too few. */
bool entry_read(const struct log_entry *, void *out, size_t size, struct mg_error *);

/* Makes room for the head in an empty buffer. */
void object_begin(struct mg_buffer *);
/* Writes the head, with its magic, version and checksum. */
void object_seal(struct mg_buffer *, struct object_head);
/* Fetches and checks an object, which must bear that number. One that is missing is MG_NOT_FOUND,
 * and one that is damaged MG_INVALID. */
bool object_load(
    struct objects *, const char *key, uint64_t number, struct mg_buffer *, struct mg_error *);
struct object_head object_head(const struct mg_buffer *);
bool object_missing(const char *key, struct mg_error *);
bool object_damaged(const char *key, struct mg_error *);
/* Whether the error is one of those two, and not a failure to reach the store. */
bool object_is_lost(const struct mg_error *);
