/* tools/libmg/outcome.h: filling in what a caller learns of a call. */
#pragma once
#include "protocol/api/error.h"
#include "tools/libmg/mg.h"

/* Success, with a receipt that knows nothing. */
void outcome_clear(struct mgc_outcome *);
/* These leave the receipt alone and return false, for "return outcome_fail(...)". */
bool outcome_fail(struct mgc_outcome *, enum mgc_kind, const char *code, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
bool outcome_usage(struct mgc_outcome *, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* MGC_SYSTEM, with ": " and errno's text appended. */
bool outcome_errno(struct mgc_outcome *, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool outcome_no_memory(struct mgc_outcome *);
bool outcome_invalid_reply(struct mgc_outcome *);
/* Replaces the whole outcome with a failure to read or make migrations. Returns false. */
bool outcome_bad_migrations(struct mgc_outcome *, const struct mg_error *);

/* The receipt of a query that provably never ran, and of one of which nothing is known. */
void receipt_unrun(struct mgc_receipt *, const char *query_id);
void receipt_unknown(struct mgc_receipt *, const char *query_id);

/* Copies text into an array, cut at a character if it is too long. */
void text_copy(char *to, size_t size, const char *text);
#define TEXT_SET(array, text) text_copy(array, sizeof(array), text)
