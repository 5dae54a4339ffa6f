/* tools/node/addon/bridge/job.h: one blocking call, as a promise.
 * Ownership: a job is the pool's while it works, and otherwise its event loop's. The loop stays
 * alive while it has jobs; if it is torn down first, their results are dropped. */
#pragma once
#include "tools/node/addon/bridge/box.h"
#include "tools/node/addon/bridge/outcome.h"
#include "tools/node/addon/bridge/read.h"

struct job;

struct job_kind {
	void (*work)(struct job *); /* on the pool */
	/* On the loop. The promise gives {outcome, value}. It may be NULL. */
	napi_value (*value)(napi_env, struct job *);
	const struct box_kind *makes; /* if so, the value is "made" in a box */
	bool alone; /* otherwise its first argument is the box that it works on */
	/* The other arguments fill in its input: an object by this table, or else texts of these
	 * names, as an array of pointers. Either may be NULL. */
	const struct field *fields;
	const char *texts[2];
	size_t input_size;
	bool value_only; /* the promise gives the value alone */
};

struct job {
	struct task task;
	const struct job_kind *kind;
	struct loop *loop;
	napi_deferred deferred;
	struct box *box; /* what it works on; may be NULL */
	struct arena arena;
	void *input; /* zeroed room of the kind's size */
	void *made;
	struct mgc_outcome outcome;
};

/* Once for each environment, after environment_start(). */
bool jobs_start(napi_env);
/* Returns the promise, or NULL after an exception. */
napi_value job_run(napi_env, const struct job_kind *, const napi_value *arguments);
