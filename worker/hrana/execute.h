/* worker/hrana/execute.h: the SQL of a pipeline's requests, on its way to the statement runner.
 * A failure here is that of the request or step, unless execute_recover() says otherwise.
 *
 * A keyed pipeline is one transaction of the worker's own, since the key and the whole answer must
 * commit together with its writes. Its BEGIN and COMMIT are then only noted. */
#pragma once
#include "worker/encode/hrana.h"
#include "worker/hrana/items.h"

struct pipeline {
	struct worker *worker;
	struct mg_items rest;
	struct encoder *encoder;
	struct encoding *encoding;
	struct mg_sink *sink;
	struct mg_buffer outcomes; /* of the current batch; the running step counts as SUCCEEDED */
	uint32_t index; /* of the next statement */
	const char *code; /* for the current error, if Hrana has a closer one than its own */
	bool keyed, begun;
	struct stored stored;
};

/* Writes the statement's result, from its columns on. */
bool execute_step(struct pipeline *, const struct step *);
bool execute_sequence(struct pipeline *, struct text);
/* Writes the description. */
bool execute_describe(struct pipeline *, struct text);
bool execute_is_autocommit(const struct pipeline *);
/* After a failure: takes back the output since hrana_mark(), and appends the error's JSON. Returns
 * false if the job must end, with that error. */
bool execute_recover(struct pipeline *, struct mg_buffer *error);
