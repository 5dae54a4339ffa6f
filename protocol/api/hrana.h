/* protocol/api/hrana.h: errors as Hrana's clients know them. */
#pragma once
#include <jansson.h>

#include "protocol/api/error.h"
#include "shm/receipt.h"

/* libSQL's name for the code, if it has one, and otherwise ours. */
const char *mg_hrana_code(enum mg_code);
/* {"message", "code"}. Clients show nothing else, so the message tells of the receipt's commits.
 * The receipt may be NULL. */
json_t *mg_hrana_error(const char *code, const char *message, const struct mg_receipt *);
