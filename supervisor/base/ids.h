/* supervisor/base/ids.h: random ids, drawn in batches for the paths that need one for each request.
 * This is not for libmg: a host that forks would hand both its halves the same ids. */
#pragma once
#include <sodium.h>

#include "protocol/api/id.h"

static inline struct mg_id
id_fresh(void)
{
	static _Thread_local struct mg_id batch[64];
	static _Thread_local size_t left;

	if (left == 0) {
		randombytes_buf(batch, sizeof batch);
		left = sizeof batch / sizeof *batch;
	}
	return batch[--left];
}
