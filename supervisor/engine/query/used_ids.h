/* supervisor/engine/query/used_ids.h: the ids of a session's requests inside transactions. Such a
 * request commits nothing and leaves no receipt, so a late copy of it could otherwise run outside
 * the transaction, and commit. No session outlives mgd, so memory is enough. */
#pragma once
#include "protocol/api/id.h"
#include "protocol/text/buffer.h"

/* Zero is empty. Release "ring" with mg_buffer_free(). */
struct used_ids {
	struct mg_buffer ring; /* the latest ids */
	size_t oldest;
	int64_t forgotten_ms; /* the latest date among the ids that are no longer there */
};

void used_ids_add(struct used_ids *, const struct mg_id *);
/* Whether it is there, or by its date may have been. */
bool used_ids_may_have(const struct used_ids *, const struct mg_id *);
