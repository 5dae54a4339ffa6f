/* tools/libmg/reply/optional.h: the keys that a control body may omit, or set as it likes. */
#pragma once
#include "protocol/api/envelope.h"

/* Changes the expected document to accept what the body does with those keys. False for an error
 * body that has no message. */
bool optional_allow(const json_t *body, json_t *expected, const struct mg_envelope *);

/* The position of a JSON string among the names, or their count. */
size_t word_find(const json_t *, const char *const *names, size_t count);
/* An integer from 0 to 2^53 - 1. */
bool is_counter(const json_t *);
/* A well-formed reason for a cancel that this library does not know. */
bool is_newer_reason(const json_t *);
/* Whether the body has all that is expected. At any depth, it may have more keys. */
bool json_contains(const json_t *body, const json_t *expected);
