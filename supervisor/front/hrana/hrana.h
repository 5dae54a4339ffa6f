/* supervisor/front/hrana/hrana.h: a pipeline or a cursor, which is one query. */
#pragma once
#include "supervisor/front/hrana/baton.h"
#include "supervisor/front/hrana/parse.h"
#include "supervisor/front/json/call.h"

#define HRANA_TEXT_TYPE "text/plain; charset=utf-8"

struct hrana_call {
	struct call call;
	struct pipeline_shape shape;
	struct baton baton; /* the request's */
	struct session *session; /* a reference, if the query runs in one */
};

/* calls.c */
void hrana_post_pipeline(struct request *);
void hrana_post_cursor(struct request *);
void hrana_get_dump(struct request *);

/* reply.c. A baton is NULL if the stream is closed, and a status while the query runs. */

/* Sets the call's prefix and suffix to what stands around the worker's result. */
void hrana_frame(struct hrana_call *, const struct baton *, const struct mg_status *);
/* For a query that failed as a whole. */
void hrana_reply_failed(struct hrana_call *, const struct baton *, const struct query_result *);
/* Sets the suffix to the last line of a cursor that failed after it began to stream. */
void hrana_end_cursor(struct hrana_call *, const struct query_result *);
/* An HTTP error: for a query that failed, and for a request that never became one. */
void hrana_reply_error(struct call *, const struct query_result *);
void hrana_refuse(struct call *, const struct mg_error *);
