/* tools/mgctl/sql/runner.h: sends the requests of one "mgctl sql", and keeps count of what they
 * committed. Ctrl-C, which the caller must have caught, cancels the running one. */
#pragma once
#include "tools/mgctl/frame/progress.h"
#include "tools/mgctl/sql/failure.h"
#include "tools/mgctl/sql/format.h"

struct runner {
	struct mgc_db *db;
	struct mgc_request request; /* what every request has in common */
	struct output output;
	struct progress *progress; /* or NULL */
	int64_t progress_done;

	struct mgc_query *query; /* the last one */
	const struct mgc_result *result; /* of the last one, also if it was refused here */
	struct mgc_result refusal;
	int64_t commits;
	uint64_t last_epoch;
	size_t last_commit_line;
};

/* Runs the script and says nothing. Returns whether it succeeded; the result has the rest. */
bool runner_send(struct runner *, const struct script *);
/* The same for any request. */
bool runner_run(struct runner *, struct mgc_request *);
/* Ends the run for a reason of mgctl's own, as if a request had failed without committing. */
void runner_refuse(struct runner *, enum mgc_kind);
/* Prints the last result if it was a success, and otherwise what stays committed, though not why
 * it failed. Returns the exit code. */
int runner_finish(struct runner *);
void runner_close(struct runner *);

/* Whether the server would not read the last request because of its size. */
bool runner_too_large(const struct runner *);
/* False, having pointed at the place, unless the script is UTF-8. */
bool script_check(const struct script *);
