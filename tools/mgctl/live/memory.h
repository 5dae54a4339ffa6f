/* tools/mgctl/live/memory.h: the queries in an mgd's shared memory, seen and stopped without its
 * help. mgd writes the index. A worker writes its block, so that is shown but never trusted.
 * Nothing here waits for another process to finish a write. */
#pragma once
#include <jansson.h>

#include "shm/index.h"

/* Zero is detached, and holds no queries. */
struct memory {
	struct mg_segments segments;
	struct mg_index *index;
	struct mg_lobby *lobby;
	bool missing; /* detached although an mgd runs: it is starting or ending, or they were
	                 deleted */
};

/* A copy of what shared memory held about one query at one moment. */
struct live_query {
	uint32_t number;
	struct mg_index_entry entry;
	struct mg_word word; /* not open: the query is just ending, or its block is damaged */
	struct mg_block block; /* a copy */
	struct mg_receipt receipt;
	bool has_receipt;
	bool finished; /* its worker has gone on, and mgd has yet to hear */
	bool missing; /* its block could not be opened */
};

/* Returns NULL, or why it could not. With nothing to attach to, it succeeds and stays detached. */
const char *memory_attach(struct memory *, int data_fd);
void memory_detach(struct memory *);
uint32_t memory_entries(const struct memory *);
/* False if no query is in that entry. */
bool memory_look(const struct memory *, uint32_t number, struct live_query *);
/* Looks again. False, with the struct untouched, once that query has left its entry. */
bool memory_follow(const struct memory *, struct live_query *);
enum mg_cancel memory_poison(const struct memory *, struct live_query *);

enum worker_fate {
	WORKER_NONE, /* the query has none, or no longer */
	WORKER_EXITED,
	WORKER_KILLED,
	WORKER_SPARED, /* it is, or may be, inside the commit fence */
	WORKER_UNREACHABLE, /* errno says why */
};

/* Kills the worker of a query whose poison has won, and waits a moment for its end. */
enum worker_fate memory_kill_worker(const struct memory *, struct live_query *);

/* The row of "ps --json", and with every_field what "inspect" shows. */
json_t *live_query_describe(const struct live_query *, bool every_field);
/* The "outcome" object of the API, without its serialization and with the epoch only as text. */
json_t *receipt_to_json(const struct mg_receipt *);
