/* worker/encode/encode.h: from SQLite's rows to the result that mgd passes on. The forms are listed
 * in protocol/ipc/job.h. An encoder serves one job, and its memory does not grow with the result.
 *
 * For each statement whose rows are wanted: begin, row for each SQLITE_ROW, end. That is the last
 * statement, or with a typed batch every one. Then finish, once, even if no statement was begun.
 * A false return has set the error, and only encoder_free() may follow it. */
#pragma once
#include <sqlite3.h>

#include "protocol/api/error.h"
#include "protocol/ipc/job.h"

/* What an encoder needs of the worker. Those that fail have set the error. */
struct encoder_host {
	/* Whether the query may go on. Called at least every 64 KiB of output. */
	bool (*check)(void *arg, struct mg_error *);
	/* A new unlinked file, open for reading and writing, or -1. */
	int (*spool_open)(void *arg, struct mg_error *);
	/* Counts this many more bytes of spool against max_temp_size and min_free_space. */
	bool (*spool_grow)(void *arg, size_t bytes, struct mg_error *);
	/* Tells mgd that a stream begins. Returns the pipe to write it to, non-blocking, or -1. */
	int (*stream_open)(void *arg, struct mg_error *);
	/* Waits until that pipe has room. */
	bool (*stream_wait)(void *arg, int pipe, struct mg_error *);
	void *arg;
};

/* A statement's effect, for the typed format. */
struct encoder_changes {
	int64_t rows_changed, last_insert_rowid;
	bool inserted; /* otherwise last_insert_rowid is null */
};

/* Valid until encoder_free(). A stream's has neither bytes nor a file, and its pipe is closed. */
struct encoder_result {
	const char *bytes; /* if size is at most MG_INLINE_MAX */
	int fd; /* otherwise; or -1 */
	uint64_t size, rows;
};

struct encoder;

/* The items are the job's projected columns. All the arguments are borrowed until the end. */
struct encoder *encoder_new(
    const struct mg_job *, struct mg_items columns, const struct encoder_host *, struct mg_error *);
/* Call it after the statement's first step, which may plan it again with other columns. */
bool encoder_begin(struct encoder *, sqlite3_stmt *, struct mg_error *);
bool encoder_row(struct encoder *, sqlite3_stmt *, struct mg_error *);
/* Call it now and then while a step runs, as from the progress handler: a stream sends the rows
 * that have waited long enough. It does not touch the statement, and is a no-op outside one. */
bool encoder_pause(struct encoder *, struct mg_error *);
bool encoder_end(struct encoder *, const struct encoder_changes *, struct mg_error *);
bool encoder_finish(struct encoder *, struct encoder_result *, struct mg_error *);
/* Rows and bytes so far, for the control block. */
void encoder_progress(const struct encoder *, uint64_t *rows, uint64_t *bytes);
void encoder_free(struct encoder *);
