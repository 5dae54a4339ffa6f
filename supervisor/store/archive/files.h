/* supervisor/store/archive/files.h: the files of one tenant's history, in ROOT/TENANT_ID/.
 *
 * A position counts the states that the database has been in. POSITION-EPOCH.base holds the whole
 * of one state, and the segment POSITION-EPOCH.log the commits that followed that state. Both
 * numbers are 16 hex digits, so names sort in the order of history.
 * Invariant: a base never changes once it has its name. A segment only grows, and not once there is
 * a later one. Each is a row of records (record.h), and needs no other file to check itself.
 * Everything here blocks. */
#pragma once
#include "protocol/api/error.h"
#include "protocol/api/id.h"

#define ARCHIVE_NAME_SIZE 40

struct archive_file {
	char name[ARCHIVE_NAME_SIZE];
	uint64_t position, epoch;
	bool base;
	int64_t size;
};

/* Zero is an empty list. */
struct archive_files {
	struct archive_file *all; /* in order */
	size_t count, capacity;
};

struct archive_file archive_file_at(uint64_t position, uint64_t epoch, bool base);
/* False for a name that is not the archive's. */
bool archive_file_parse(const char *name, struct archive_file *out);

/* Passes over a name that is not the archive's. Of two with one name, the larger counts. False
 * without memory. */
bool archive_files_add(struct archive_files *, const char *name, int64_t size);
void archive_files_free(struct archive_files *);
#define ARCHIVE_AUTO_FILES __attribute__((cleanup(archive_files_free))) struct archive_files
/* How many of the oldest files no state from this epoch on needs. */
size_t archive_files_expired(const struct archive_files *, uint64_t epoch);

/* Where a tenant's history is read from. */
struct archive_source {
	struct mg_id tenant;
	/* Adds every file. */
	bool (*list)(const struct archive_source *, struct archive_files *, struct mg_error *);
	/* A descriptor for pread(), which the caller closes; or -1. */
	int (*open)(const struct archive_source *, const struct archive_file *, struct mg_error *);
	const void *arg;
};

/* The root is borrowed. A tenant without a folder has no files. */
struct archive_source archive_in_folder(const char *root, const struct mg_id *tenant);

struct archive_path {
	char text[128];
};

/* Of a file in DATA/archive, or with an empty name of the tenant's folder. */
struct archive_path archive_path(const struct mg_id *tenant, const char *name);
/* Says that the file is missing, and returns false. */
bool archive_missing(const struct archive_source *, struct archive_file, struct mg_error *);
