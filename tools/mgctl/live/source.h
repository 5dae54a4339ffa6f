/* tools/mgctl/live/source.h: where live queries are seen: a directory's shared memory, which needs
 * no help from mgd and starts none, or GET /queries. That is for a URL, and for a directory whose
 * shared memory is missing, in whole or in part. */
#pragma once
#include "tools/mgctl/frame/target.h"
#include "tools/mgctl/live/memory.h"

/* How long a running mgd gets to answer about a query, which it does in milliseconds. */
#define SOURCE_PATIENCE_MS 5000
/* It answers a status or a cancel within 250 ms under any load. One that says nothing for this
 * long is not merely busy. */
#define SOURCE_SILENCE_MS 1000

struct source {
	const char *name;
	int data_fd; /* -1 for a URL */
	struct memory memory; /* as of the last listing */
	bool asked; /* the last listing is mgd's answer, which has fewer fields */
	struct target target; /* open only for a URL; holds the exit code either way */
	char problem[MGC_MESSAGE_SIZE]; /* why the last listing failed */
};

struct selection {
	const char *tenant; /* NULL for any */
	const char *id_part; /* the start or the end of an id, in either case; NULL for any */
	bool internal; /* mgd's own work too */
};

/* Says why it failed. Close it either way, which returns the exit code. */
bool source_open(struct source *, const char *name);
int source_close(struct source *);

/* The rows of "ps --json", oldest first; or NULL, with the problem set and nothing said. */
json_t *source_list(struct source *, const struct selection *);
/* The same, but it says what the problem is, also if the tenant does not exist or the id part fits
 * more than one query. */
json_t *source_select(struct source *, const struct selection *);
/* The query of a row of the last listing, if it is still in shared memory. */
bool source_find(const struct source *, const json_t *row, struct live_query *);

const char *row_id_end(const json_t *row, size_t digits);
