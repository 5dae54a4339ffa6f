/* protocol/api/envelope.h: the JSON bodies that describe a query. Clients discard a body that has
 * one key too many or too few, so one function builds them all. */
#pragma once
#include <jansson.h>

#include "protocol/api/status.h"

enum mg_body {
	MG_BODY_STATUS = 1 << 0,
	MG_BODY_ERROR = 1 << 1, /* with MG_QUERY_NOT_FOUND, the not-found body */
	MG_BODY_CANCEL = 1 << 2,
	MG_BODY_RECEIPT = 1 << 3, /* the answer to a keyed write */
	MG_BODY_OUTCOME = 1 << 4, /* the "outcome" object of all the others */
};

/* What is known of a keyed write beside its status. */
struct mg_replay {
	struct mg_id original_id;
	int64_t expires_at_ms;
	bool replayed;
	bool overtaken; /* it is replayed, and the database has had another commit since */
};

struct mg_envelope {
	enum mg_body body;
	struct mg_status status;
	bool anonymous; /* no id could be read */
	bool unregistered; /* ERROR: the request was refused before it had a status */
	const char *message; /* ERROR: any bytes */
	enum mg_cancel cancel; /* CANCEL */
	struct mg_replay replay; /* RECEIPT */
};

/* The error of a request that never had a status. The id may be NULL; the message is borrowed. */
struct mg_envelope mg_envelope_refusal(const struct mg_id *, const struct mg_error *);
/* A new object with exactly the body's mandatory keys; NULL without memory. */
json_t *mg_envelope_build(const struct mg_envelope *);
unsigned mg_envelope_http_status(const struct mg_envelope *);
/* The body of GET /capabilities. */
extern const char mg_capabilities[];
