/* supervisor/engine/commit/cover.h: what spares a busy tenant's writes the sync of their intents.
 * A cover is an intent for all writes whose own intent ids begin as its id does. Once it is synced,
 * such an intent is only appended before its commit. A power cut may then keep the commit and lose
 * the intent, but the next start finds the cover open, and the marker says whose commit it is.
 * Invariant: a cover is settled only when every write under it has a synced outcome. */
#pragma once
#include "supervisor/engine/query/query.h"
#include "supervisor/store/receipts/receipts.h"

/* A tenant's. Release it with free(). */
struct covers *covers_new(struct tenant *);
/* For a new intent, before it is appended: puts it under the tenant's cover, if that is synced.
 * Starts one if the tenant's last write was not long ago. */
void cover_take(struct tenant *, struct receipt_entry *);
/* Settles the tenant's cover if it can. Returns whether none is left without a synced outcome. */
bool cover_end(struct tenant *);

/* Fills in the outcome of the marker's write, if that was made under this cover. */
bool cover_rebuild(
    const struct receipt_record *cover, const struct mg_marker *, struct receipt_record *out);
