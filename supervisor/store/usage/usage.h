/* supervisor/store/usage/usage.h: the file of what each tenant used in each hour. docs/formats.md
 * describes it. A row belongs to the node that counted it, and its figures only grow, so rows that
 * come with a moving tenant can be taken in any number of times.
 * Ownership: the file has a thread of its own, which does what is asked in the order of asking. */
#pragma once
#include <event2/event.h>

#include "protocol/api/error.h"
#include "protocol/api/id.h"
#include "protocol/text/buffer.h"
#include "shm/index.h"
#include "supervisor/base/offload.h"

#define USAGE_FILE "usage.sqlite"
#define USAGE_HOUR_MS 3600000

struct usage_row {
	int64_t hour_ms; /* Unix time of its start */
	struct mg_id tenant, node;
	char name[MG_NAME_SIZE];
	int64_t queries, rows_read, rows_written, cpu_us;
	int64_t size_bytes; /* the most that was seen */
};

enum usage_action {
	USAGE_LIST, /* the sum of all nodes' rows, by hour and then tenant id */
	USAGE_EXPORT, /* each node's rows of one tenant */
	USAGE_IMPORT,
	USAGE_FORGET, /* all rows of one tenant */
};

/* Embed one in the state that done() needs. */
struct usage_request {
	enum usage_action action;
	/* Which rows; a zero id or an empty name is any. */
	struct mg_id tenant;
	char name[MG_NAME_SIZE];
	int64_t since_ms, until_ms; /* hours that start from the first on, and before the second */
	struct mg_id after; /* in the hour that starts at since_ms, only tenants with greater ids */
	int64_t limit;
	struct mg_buffer rows; /* of struct usage_row: the answer, or what to import */
	void (*done)(struct usage_request *); /* on the loop */
	struct mg_error error;

	struct usage_file *file;
	struct task task;
};

static inline int64_t
usage_hour_of(int64_t unix_ms)
{
	return unix_ms - unix_ms % USAGE_HOUR_MS;
}

/* The file itself is opened, or made, when it is first needed. NULL with errno set. */
struct usage_file *usage_open(struct event_base *);
/* Finishes all that was asked. */
void usage_close(struct usage_file *);
/* Adds these rows to this node's, measuring their tenants' sizes, and empties the buffer. Hours
 * that ended before that time are dropped. What the disk refuses is kept for the next call. */
void usage_add(struct usage_file *, struct mg_buffer *rows, int64_t keep_since_ms);
void usage_ask(struct usage_file *, struct usage_request *);
