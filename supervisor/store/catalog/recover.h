/* supervisor/store/catalog/recover.h: making the catalog and the folders agree at start.
 *
 *   operation   its steps, each synced before the next        a crash between them
 *   create      the labelled folder; the row                  is finished, or without a label
 * undone import      the staged folder; move it in; the row        is undone before the move, then
 * finished drop        move the folder to the trash; delete the row  is finished restore     the
 * staged folder; a row in "restores";       is undone before that row, two moves; the receipts'
 * note; delete it      then finished
 *
 * No database is ever removed here: a folder without a row becomes a tenant. */
#pragma once
#include "supervisor/server.h"
#include "supervisor/store/catalog/change.h"

/* It writes and syncs nothing if they agree already. A new catalog takes in every folder, however
 * empty, and gets the default tenant if there is none at all. */
bool recover_catalog(struct server *, sqlite3 *, bool is_new, struct mg_error *);

/* The last two steps of a restore, on the loop. done() may be NULL. */
void recover_end_restore(struct server *, const struct mg_id *tenant, uint64_t kept_epoch,
    void (*done)(void *arg, const struct mg_error *), void *arg);
