/* worker/db/markers.h: the one row of sqlite_mg_state, whose blob is a header and MG_MARKERS
 * markers. docs/formats.md gives the bytes. The blob never changes size and is written in
 * place, so a marker needs no new page and leaves changes() alone. */
#pragma once
#include "worker/worker.h"

#define MARKERS_BYTES (64 + 48 * MG_MARKERS)

struct markers {
	sqlite3_blob *blob;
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
 * missing, and reads the header. Close it before any other statement that ends or nests a
 * transaction. */
bool markers_open(struct worker *, struct markers *out);
bool markers_write_header(struct worker *, const struct markers *);
bool markers_write(
    struct worker *, const struct markers *, uint32_t number, const struct mg_marker *);
bool markers_read(struct worker *, const struct markers *, struct mg_marker out[MG_MARKERS]);
/* Also after markers_open() has failed. */
void markers_close(struct markers *);
