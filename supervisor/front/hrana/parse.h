/* supervisor/front/hrana/parse.h: from Hrana's JSON to a job's items. Any thread may call these.
 * Unknown keys are skipped, as the protocol asks. */
#pragma once
#include <jansson.h>

#include "protocol/api/error.h"
#include "protocol/ipc/job.h"

struct pipeline_shape {
	size_t requests;
	bool closes; /* the last is a close */
};

/* These append to the items, and fail if the body breaks the protocol. */
bool hrana_parse_pipeline(
    const json_t *body, struct mg_buffer *items, struct pipeline_shape *out, struct mg_error *);
bool hrana_parse_cursor(const json_t *body, struct mg_buffer *items, struct mg_error *);
