/* worker/encode/encode.h: from SQLite's rows to the result that mgd passes on. The forms are listed
 * in protocol/ipc/job.h. An encoder serves one job, and its memory does not grow with the result.
 *
 * For each statement whose rows are wanted: begin, row for each SQLITE_ROW, end. That is the last
 * statement, or with a typed batch every one. Then finish, once, even if no statement was begun.
 * A false return has set the worker's error, and only encoder_free() may follow it. */
#pragma once
#include "worker/worker.h"

/* A statement's effect, for the typed format. */
struct encoder_changes {
	int64_t rows_changed, last_insert_rowid;
	bool inserted; /* otherwise last_insert_rowid is null */
};

/* The items are the job's projected columns, and are borrowed until the end. */
struct encoder *encoder_new(struct worker *, struct mg_items columns);
/* Call it after the statement's first step, which may plan it again with other columns. */
bool encoder_begin(struct encoder *, sqlite3_stmt *);
bool encoder_row(struct encoder *, sqlite3_stmt *);
/* Call it now and then while a step runs, as from the progress handler: a stream sends the rows
 * that have waited long enough. It does not touch the statement, and is a no-op outside one. */
bool encoder_pause(struct encoder *);
bool encoder_end(struct encoder *, const struct encoder_changes *);
/* Makes what was encoded the job's result. */
bool encoder_finish(struct encoder *);
void encoder_free(struct encoder *);
