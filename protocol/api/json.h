/* protocol/api/json.h: the few things that every user of jansson here needs. */
#pragma once
#include <jansson.h>

#include "protocol/api/error.h"
#include "protocol/api/id.h"
#include "protocol/text/buffer.h"

#define MG_JSON_MAX_SAFE INT64_C(9007199254740991) /* 2^53 - 1 */

/* For json_set_alloc_funcs(). When one allocation fails, jansson carries on without that byte, key
 * or member. So after a failure this refuses the thread all memory, until mg_json_parse(),
 * mg_json_dump() or mg_json_append() has reported it. */
void *mg_json_allocate(size_t);

/* Parses strictly: no duplicate keys. Strings may hold NUL. A number that jansson cannot hold
 * arrives as the typed value that spells it: {"int": "<digits>"} or {"real": "[-]Infinity"}. */
json_t *mg_json_parse(const char *text, size_t length, struct mg_error *);
/* A member, or NULL if it is absent or null: in requests the two mean the same. */
json_t *mg_json_get(const json_t *object, const char *key);
/* Whether it is a number, however large, as mg_json_parse() gives one. */
bool mg_json_number(const json_t *, double *out);
/* A string's text, or NULL if it is not a string or holds a NUL. */
const char *mg_json_cstring(const json_t *);
/* A string from any bytes; those that are not UTF-8 become U+FFFD. */
json_t *mg_json_text(const char *);
json_t *mg_json_id(const struct mg_id *);
/* Compact text for the caller to free, or NULL for lack of memory. */
char *mg_json_dump(const json_t *, size_t flags);
/* Appends the value, compactly. NULL, from a failed allocation, fails the buffer. */
void mg_json_append(struct mg_buffer *, const json_t *, size_t flags);
