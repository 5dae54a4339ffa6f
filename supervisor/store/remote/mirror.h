/* supervisor/store/remote/mirror.h: making the remote archive hold what the local one does, no less
 * and no more, and none of it in the log. Retention and compaction reach it in this way. It blocks.
 */
#pragma once
#include "supervisor/store/remote/private.h"

struct mirror {
	struct remote *remote;
	struct place floor; /* packs from this one on may still be on their way into the index */
	bool with_unshipped; /* also the commits that no shipment has brought yet */
	struct mg_buffer gone; /* struct mg_id, in order: tenants that no longer live here */
	struct mg_buffer doubted; /* struct mg_id: see remote_mend() */
	struct mg_buffer packs; /* struct pack, in order: those in the store before it began */
};

struct pack {
	struct place place;
	uint64_t size, used;
};

/* Uploads packs, and then changes the index. */
bool mirror_tenants(struct mirror *, struct mg_error *);
/* Deletes what the snapshot does not need. Only call it once a log object has been stored after the
 * snapshot: whoever takes over from then on starts from that snapshot, or from a later one. */
bool mirror_trim(struct mirror *, const struct mg_buffer *snapshot, struct mg_error *);
/* Whether what the store has of that tenant must be stored again. Zero stands for the batches. */
bool mirror_doubts(const struct mirror *, const struct mg_id *);
/* NULL if the store did not have it. */
struct pack *mirror_find_pack(const struct mirror *, const struct place *);
void mirror_free(struct mirror *);
