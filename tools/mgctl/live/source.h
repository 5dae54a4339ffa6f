/* tools/mgctl/live/source.h: where live queries are seen: a directory's shared memory, which needs
 * no help from mgd and starts none, or mgd's own list. That is for a URL, and for a directory whose
 * shared memory is missing, in whole or in part. */
#pragma once
#include "tools/mgctl/frame/target.h"
#include "tools/mgctl/live/memory.h"

/* How long a running mgd gets to answer about a query, which it does in milliseconds. */
#define SOURCE_PATIENCE_MS 5000
/* It answers a status or a cancel within 250 ms under any load. One that says nothing for this
 * long is not merely busy. */
#define SOURCE_SILENCE_MS 1000
/* How long a screen waits for what it can do without. */
#define SOURCE_GLANCE_MS 250

#define SHORT_ID 8 /* its last digits, since an id made by libmg starts with the time */
#define SOURCE_QUERIES "/admin/queries"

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
	bool sql; /* keep the text that came with mgd's answer */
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
/* Whether the part is the start or the end of the id, in either case. */
bool id_has_part(const char *id, const char *part);
bool row_selected(const struct selection *, const json_t *row);
/* Whether it is not a query, but a session's transaction between two requests. */
bool row_is_idle(const json_t *row);
bool rows_match(const json_t *, const json_t *);
/* Adds "shown_turn", which says for people whom it waits for, or how many wait for it. */
void row_show_turn(json_t *row);

/* For what only mgd knows, and a command can do without: the answer to a GET, or NULL if mgd does
 * not give it in time, or not to this caller. It says nothing. */
json_t *source_ask(struct source *, const char *path, int64_t patience_ms);
/* Gives the rows an "sql" from the answer to SOURCE_QUERIES, where that has one. */
void rows_add_sql(json_t *rows, const json_t *answer);
