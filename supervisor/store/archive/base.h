/* supervisor/store/archive/base.h: a base in the making. It copies the database as of one commit,
 * a little at a time, while later commits and checkpoints go on. That works because capture shows
 * it each page just before the page changes. So its pages come in any order, each once. */
#pragma once
#include "supervisor/store/archive/segment.h"

#define BASE_DRAFT "draft"

/* In a base's payload, this comes before each page. */
struct base_entry {
	uint32_t page, zero;
};

/* The pages that wait for their record. It is a thread's, and empty between steps. */
struct base_block {
	size_t length;
	uint8_t bytes[RECORD_MOST_RAW];
};

struct base {
	struct record state;
	uint64_t sum, epoch; /* of the pages so far */
	uint32_t copied;
	int64_t size;

	/* base.c's own. */
	uint32_t next;
	uint8_t has[]; /* a bit for each page */
};

/* Release it with free() once it is finished, and otherwise with base_abandon(). */
struct base *base_new(const struct record *state, struct mg_error *);
void base_abandon(struct base *);
bool base_lacks(const struct base *, uint32_t page);
/* A page that it lacks, or 0. */
uint32_t base_next(struct base *);
/* For a page that it lacks. */
bool base_add(struct base *, struct base_block *, struct packer *, uint32_t page,
    const uint8_t *bytes, struct mg_error *);
bool base_flush(struct base *, struct base_block *, struct packer *, struct mg_error *);
/* Syncs it, and gives it its name, which is not synced. */
bool base_finish(struct base *, struct base_block *, struct packer *, struct mg_error *);
