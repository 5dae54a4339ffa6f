/* supervisor/base/claim.h: becoming the one supervisor of a data directory. */
#pragma once
#include "protocol/api/error.h"

struct claim {
	int data_fd;
	int lock_fd; /* holds the supervisor's locks */
	int workers_fd; /* holds the lock that workers inherit; read-only */
};

enum claim_result {
	CLAIM_HELD,
	CLAIM_BUSY,
	CLAIM_FAILED
};

/* Makes it the working directory. With create, it is made if missing. Refuses another user's. */
bool claim_open(struct claim *, const char *path, bool create, struct mg_error *);
/* An embedded mgd fails with CLAIM_BUSY if any other runs. A server tells an embedded mgd to drain
 * and exit. Both then wait until the last supervisor's workers are gone. Unless the result is
 * CLAIM_HELD, the error says why. */
enum claim_result claim_take(struct claim *, const char *path, bool embedded, struct mg_error *);
