/* worker/db/markers.h: the rows of sqlite_mg_state, whose blobs are a header and MG_ROW_MARKERS
 * markers. Only the first row's header is used, and a further row is made when a marker of it is.
 * docs/formats.md gives the bytes. A blob is written in place, so a marker needs no new page and
 * leaves changes() alone. */
#pragma once
#include "worker/worker.h"

#define MARKERS_BYTES (64 + 112 * MG_ROW_MARKERS)

struct markers {
	sqlite3_blob *blob;
	uint64_t restored; /* when it last took another database's place, or 0 */
	uint64_t epoch; /* of the last commit */
	int64_t key_count, key_bytes; /* of sqlite_mg_keys */
	struct mg_id nonce; /* changed by reconciliation */
	bool needs_strings; /* see worker/db/upgrade.h */
	int sqlite_version; /* with which the computed values were last found to agree, or 0 */
	bool missing; /* the database had no such row */
};

/* Reads the header, if there is one. Fails if a newer Mudguard has written the database. */
bool markers_peek(struct worker *, struct markers *out);
/* Inside a transaction, holding the turn: takes SQLite's write lock, makes the table if it is
 * missing or of an earlier format, and reads the header. Close it before any other statement that
 * ends or nests a transaction. */
bool markers_open(struct worker *, struct markers *out);
bool markers_write_header(struct worker *, const struct markers *);
bool markers_write(
    struct worker *, const struct markers *, uint32_t number, const struct mg_marker *);
/* Of a table in today's format. */
bool markers_read(struct worker *, struct mg_marker out[MG_MARKERS]);
/* Also after markers_open() has failed. */
void markers_close(struct markers *);
