/* supervisor/store/archive/rebuild.h: makes a tenant's database as it once was, from a base and the
 * commits after it. It blocks, needs under 64 MiB, and may run on any thread beside a capture. */
#pragma once
#include <stdatomic.h>

#include "supervisor/store/archive/files.h"

#define ARCHIVE_LATEST UINT64_MAX

struct archive_rebuild {
	/* The state after the commit with this epoch, or else the one in force at this time. */
	uint64_t epoch;
	int fd; /* an empty file, open to read and write; it is not synced */

	/* For other threads, meanwhile. The bytes are those of the archive's files. */
	atomic_bool stop;
	_Atomic int64_t done_bytes, total_bytes;

	/* Once it has succeeded. */
	uint64_t found_epoch; /* of that state's commit, or the time of the restore that made it */
	int64_t size;
};

/* The file is the database page for page: usually in WAL mode. On the way, its checksum has been
 * compared with those that were taken of the live database.
 * MG_INVALID_QUERY_OPTIONS if the epoch is before the history or in a gap; MG_QUERY_FAILED, naming
 * the file, if one is damaged or missing. */
bool archive_rebuild(const struct archive_source *, struct archive_rebuild *, struct mg_error *);
/* About how large that file will be. It fails as a rebuild would for an epoch out of reach. */
bool archive_rebuild_size(
    const struct archive_source *, uint64_t epoch, int64_t *out, struct mg_error *);
/* Reads every file in full, and fails at the first that is damaged or missing. Only "stop" and the
 * progress are used. */
bool archive_check(const struct archive_source *, struct archive_rebuild *, struct mg_error *);
