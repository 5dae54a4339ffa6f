/* protocol/ipc/feed.h: jobs that are sent to a kept worker while it still has one, so that it need
 * not be woken for each. It runs them in order, and answers each with DONE.
 * Each has a block of its own. mgd takes a job back by claiming or closing that block while its
 * phase is still "queued", and the worker then passes over the job in silence. A fed job goes on
 * with what is left of the lease of the one before. */
#pragma once
#include "protocol/ipc/message.h"

/* How many jobs a worker can have. Its own block is number 0, and BLOCK brings each of the others.
 */
#define MG_FEED_BLOCKS 16

/* The payload of FEED is a row of these, each followed by its items. Nothing is aligned. */
struct mg_fed {
	struct mg_run run;
	uint32_t block;
	uint32_t length; /* of the items */
};

#define MG_FED_ITEMS_MAX (MG_INLINE_MAX / MG_FEED_BLOCKS - sizeof(struct mg_fed))
