/* supervisor/store/archive/reach.h: how far back a tenant's history goes. It blocks. */
#pragma once
#include "supervisor/store/archive/files.h"

#define ARCHIVE_MOST_GAPS 16

/* No state between these two epochs can be rebuilt. The two themselves can. */
struct archive_gap {
	uint64_t after, before;
};

struct archive_reach {
	uint64_t oldest, newest; /* epochs; both 0 without a base */
	int64_t bytes;
	int bases, segments;
	int gap_count;
	struct archive_gap gaps[ARCHIVE_MOST_GAPS]; /* the latest, oldest first */
};

/* Whether a base only repeats a state that the segments before it lead to. False if it cannot be
 * read. */
bool archive_base_follows(const struct archive_source *, const struct archive_file *);
/* Reads the head of each base, and the last segment. */
bool archive_reach(const struct archive_source *, struct archive_reach *, struct mg_error *);
/* Epochs never go back, so after a clock that was ahead they no longer tell the time. Fails for a
 * time that may lie among such epochs. */
bool archive_check_time(const struct archive_source *, uint64_t epoch, struct mg_error *);
/* False too if the file cannot be read. */
bool archive_begins_line(const struct archive_source *, const struct archive_file *);
