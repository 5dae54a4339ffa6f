/* supervisor/receipts/history/write.h: adding to the history, and expiring it. Each call is one
 * synced transaction, and makes the file if there is none. */
#pragma once
#include "supervisor/receipts/history/history.h"

struct history_batch {
	const struct passage **outcomes; /* those that it has already are left as they are */
	size_t count;
	int64_t retention_ms, size_limit; /* 0 to expire nothing */
	bool more_to_expire; /* set by the call, which does a bounded amount */
};

bool history_save(struct history *, struct history_batch *, struct mg_error *);
bool history_save_restore(struct history *, const struct mg_id *tenant, int64_t stamp,
    uint64_t kept_epoch, struct mg_error *);
