/* supervisor/service/prepared.h: a session's named statements. mgd keeps their text and declared
 * types, and sends the text with each execution; the worker keeps the plans. */
#pragma once
#include "supervisor/engine/query/session.h"

/* Whether the text is short enough. prepared_keep() checks this too, but after the worker has run.
 */
bool prepared_fits(const json_t *sql, struct mg_error *);

/* Appends the type of this name, which may be NULL, to a list of declared types, if it is one. */
bool prepared_declare(struct mg_buffer *declared, const char *type);
/* Keeps a statement whose MG_OP_PREPARE job gave this result. Returns its number, or 0. */
int64_t prepared_keep(struct session *, const char *name, json_t *sql,
    const struct mg_buffer *declared, const struct query_result *, struct mg_error *);
bool prepared_exists(struct session *, const char *name);
/* Puts the text of a statement that exists before the parameters in these items, and checks them
 * against its types. There is a byte in booleans for each parameter: whether it was one. */
bool prepared_bind(struct session *, const char *name, struct mg_buffer *items,
    const struct mg_buffer *booleans, struct mg_error *);
void prepared_forget(struct session *, const char *name);
