/* supervisor/store/catalog/copy.h: the catalog's way into a remote archive, and out of it. A
 * snapshot has the whole file, and the log a changeset for each transaction. All of this blocks. */
#pragma once
#include "protocol/text/buffer.h"
#include "supervisor/store/catalog/change.h"

/* Adds an ENTRY_CATALOG, or leaves a failure in the buffer. */
void catalog_copy(sqlite3 *, struct mg_buffer *entries);

/* Notes the changes to all tables from now on. End it with catalog_watch_end(), which adds an
 * ENTRY_CHANGES if there were any and the buffer is not NULL. */
struct sqlite3_session;
bool catalog_watch(sqlite3 *, struct sqlite3_session **, struct mg_error *);
bool catalog_watch_end(struct sqlite3_session *, struct mg_buffer *entries, struct mg_error *);

/* A draft lies in staging/. The caller closes the connection, unless it was installed. */
bool catalog_draft_open(sqlite3 **, const void *bytes, size_t, struct mg_error *);
bool catalog_draft_apply(sqlite3 *, const void *changeset, size_t, struct mg_error *);
/* First undoes the imports, clones and moves that brought those tenants. */
bool catalog_draft_install(
    sqlite3 **, const struct mg_id *arriving, size_t count, struct mg_error *);
