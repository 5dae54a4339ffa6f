/* supervisor/front/json/copy.h: a dry run's copy of a tenant.
 * The backup runs as the caller's query, and admin_copy() does the rest. If either fails, the
 * session is closed. */
#pragma once
#include "supervisor/net/http.h"

void copy_start(struct request *);
