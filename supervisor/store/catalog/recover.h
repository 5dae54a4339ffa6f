/* supervisor/store/catalog/recover.h: making the catalog and the folders agree at start.
 *
 * Each step of an operation is synced before the next. After a crash:
 * - A create (the labelled folder, then the row) is finished, or undone if there is no label.
 * - An import (the staged folder, its move into tenants/, then the row) is undone before the move,
 *   and finished after it.
 * - A drop (the folder's move to the trash, then deleting the row) is finished.
 * - A restore (the staged folder, a row in "restores", two moves, a note in the receipts, then
 *   deleting that row) is undone before the row, and finished after it. With a remote archive the
 *   last two steps are left to restores_resume().
 *
 * No database is ever removed here: a folder without a row becomes a tenant. */
#pragma once
#include "supervisor/store/catalog/change.h"

/* It writes and syncs nothing if they agree already. A new catalog takes in every folder, however
 * empty, and gets the default tenant if there is none at all. */
bool recover_catalog(struct catalog *, sqlite3 *, bool is_new, struct mg_error *);

/* The last two steps of a restore, on the loop. done() may be NULL. */
void recover_end_restore(struct catalog *, const struct mg_id *tenant, uint64_t kept_epoch,
    void (*done)(void *arg, const struct mg_error *), void *arg);
