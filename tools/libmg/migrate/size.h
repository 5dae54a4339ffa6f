/* tools/libmg/migrate/size.h: files that are too large for one request. */
#pragma once
#include "tools/libmg/migrate/run.h"

/* Returns false, with the run's outcome set, if a file is beyond the server's max_request_size, and
 * beyond that of a chosen tenant that needs it. It writes nothing. */
bool size_check(struct mgc_migrate *);
