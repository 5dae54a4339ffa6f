/* supervisor/store/archive/prune.h: removes the oldest of a tenant's history. It blocks. */
#pragma once
#include "supervisor/store/archive/files.h"

/* What is left. Times are Unix microseconds. */
struct holding {
	int64_t bytes;
	int bases;
	uint64_t base_position; /* of the last base */
	int64_t base_made_us, changed_us; /* when that was written, and when any file last was */
	uint64_t second_epoch; /* of the second base: once it has expired, the first can go */
};

enum prune {
	PRUNE_EXPIRED, /* what no state from the epoch on needs */
	PRUNE_OLDEST, /* that, and at least the oldest base; all, if there is no other */
	PRUNE_OLDEST_OF_TWO, /* the same, if there is another */
	PRUNE_ALL,
};

bool archive_prune(
    const struct mg_id *tenant, enum prune, uint64_t epoch, struct holding *, struct mg_error *);
/* Moves a dropped tenant's history into its folder in the trash, or else removes it. */
void archive_to_trash(const struct mg_id *tenant, const char *kept);
void archive_from_trash(const struct mg_id *tenant, const char *kept);
