/* supervisor/store/receipts/history/expire.h: dropping outcomes that are old, or that overfill
 * their quota. No jump of the clock makes either come sooner, and other tenants do only by using
 * up the disk. An id whose date is still to come could not be told from a new one, so its outcome
 * is never dropped. A tenant that such outcomes keep over its limit may bring no more such ids. */
#pragma once
#include "protocol/text/buffer.h"
#include "supervisor/store/receipts/clock.h"
#include "supervisor/store/receipts/history/history.h"

/* Clients ask after a lost reply within seconds, and an id without a date cannot say "too old". */
#define LEAST_RETENTION_MS INT64_C(600000)
#define BYTES_PER_OUTCOME 160

struct tenant_size {
	struct mg_id tenant;
	int64_t bytes;
};

struct expiry {
	int64_t size_limit; /* of a quota of commits; 0 to expire nothing */
	struct mg_buffer
	    lower_limits; /* a struct tenant_size for each tenant that has one; borrowed */
	struct readings retained; /* the clock during receipt_retention */
	struct readings recent; /* and during LEAST_RETENTION_MS */
};

struct expired {
	int64_t count;
	bool more; /* there is more to expire */
	struct mg_buffer overfull; /* the ids of the tenants that may bring no id dated ahead */
	struct mg_buffer sizes; /* a struct tenant_size for each tenant */
};

/* Does a bounded amount, in the caller's transaction. The caller frees the buffers. */
bool history_expire(
    struct history *, const struct expiry *, struct expired *out, struct mg_error *);
/* Binds the record's tenant and kind to the first two parameters. */
void quota_bind(sqlite3_stmt *, const struct receipt_record *);
