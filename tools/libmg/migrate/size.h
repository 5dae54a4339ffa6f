/* tools/libmg/migrate/size.h: files that are too large for one request. */
#pragma once
#include "tools/libmg/migrate/run.h"

/* The max_request_size in a tenant's figures, or INT64_MAX if they lack it. */
int64_t size_limit(const json_t *figures);
/* Returns false, with the run's outcome set, if a file is beyond the max_request_size of a chosen
 * tenant that needs it. It writes nothing. */
bool size_check(struct mgc_migrate *);
