/* tools/libmg/reply/control.h: reading the bodies that describe a query.
 * A body is valid if decoding it and building it again, from the server's own table of keys, gives
 * the same values. What the protocol leaves free is set aside first, and other keys are ignored.
 * Invariant: nothing of an invalid body reaches an outcome. */
#pragma once
#include "protocol/api/envelope.h"
#include "protocol/text/buffer.h"
#include "tools/libmg/mg.h"

/* What a valid body said. */
struct report {
	struct mg_envelope envelope; /* a code that is not known here stands as the nearest one */
	struct mgc_outcome outcome; /* the query's: how it failed, or MGC_OK */
};

/* NULL unless it is a strict JSON object. */
json_t *control_parse(const struct mg_buffer *);
/* Whether the document, which may be NULL, is a valid body of this kind about
 * this query. MG_BODY_OUTCOME is read as that of a query that succeeded. */
bool control_decode(const json_t *, enum mg_body, const char *query_id, struct report *);
bool control_read(const struct mg_buffer *, enum mg_body, const char *query_id, struct report *);

/* The kind of a query that ended with this code, which is empty after success. */
enum mgc_kind control_kind(const char *code, const struct mgc_receipt *);

/* Whether the body is valid. A capability of another version counts as absent. */
bool control_capabilities(const struct mg_buffer *, struct mgc_features *);
/* Fails the outcome for its http_status, a refusal that is about no query. The message is the
 * body's if that is {"error": ...}, else the fallback, which may be NULL. Returns false. */
bool control_refusal(const struct mg_buffer *, const char *fallback, struct mgc_outcome *);
