/* supervisor/store/archive/segment.h: the end of a tenant's history, where records are added.
 * Invariant: only the last segment has bytes that are not synced, and only its end can be torn. */
#pragma once
#include "supervisor/store/archive/record.h"

/* Zero until there is one. No descriptor is kept between steps. */
struct segment {
	struct archive_file file;
	int64_t synced; /* bytes that need no sync, or none that this process owes */
	bool unsynced, unsynced_name;
};

/* A thread's memory for packing records. */
struct packer {
	ZSTD_CCtx *zstd;
	uint8_t bytes[RECORD_MOST_BYTES];
};

enum tail {
	TAIL_ERROR,
	TAIL_NOTHING, /* no history */
	TAIL_END, /* "head" is the last record, which can be followed */
	TAIL_DAMAGE, /* "head" is the last that can be read */
	TAIL_UNFINISHED, /* a line without its base, now removed; "head" was its first record */
};

/* Finds where history ends, and cuts off what a crash left half written. */
enum tail segment_find(
    struct segment *, const struct mg_id *tenant, struct record *head, struct mg_error *);
/* Syncs the last segment, and makes an empty one that follows this state. */
bool segment_begin(struct segment *, const struct record *, struct mg_error *);
bool segment_append(struct segment *, struct packer *, const struct record *, const void *raw,
    size_t length, struct mg_error *);
/* Fails too if the file is no longer as it was left. */
bool segment_check(const struct segment *, const struct mg_id *tenant, struct mg_error *);
/* If it fails, what was not synced is cut off: Linux would never write it again. */
bool segment_sync(struct segment *, const struct mg_id *tenant, struct mg_error *);
