/* supervisor/store/receipts/history/write.h: adding to the history, and expiring it. Each call is
 * one synced transaction, and makes the file if there is none. */
#pragma once
#include "supervisor/store/receipts/history/expire.h"

struct history_batch {
	const struct ledger_item **outcomes; /* those that it has already are left as they are */
	size_t count;
	struct expiry expiry;
	struct expired expired; /* set by the call, unless the expiry has no size limit */
};

bool history_save(struct history *, struct history_batch *, struct mg_error *);
bool history_save_restore(struct history *, const struct mg_id *tenant, int64_t stamp,
    uint64_t kept_epoch, struct mg_error *);
/* Ids of the tenant, or with zero of all, that are dated up to then may have had an outcome. */
bool history_save_forgotten(
    struct history *, const struct mg_id *tenant, int64_t date_ms, struct mg_error *);
