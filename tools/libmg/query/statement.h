/* tools/libmg/query/statement.h: SQL and its parameters as members of a request's body. */
#pragma once
#include <jansson.h>

#include "tools/libmg/mg.h"

/* Sets a member, and takes the value over. A NULL object or value is a lack of memory. */
bool member_set(json_t *object, const char *key, json_t *value, struct mgc_outcome *);
bool member_set_text(json_t *object, const char *key, const char *text, struct mgc_outcome *);
bool member_set_texts(
    json_t *object, const char *key, const char *const *, size_t count, struct mgc_outcome *);

size_t statement_length(const struct mgc_statement *);
/* These set "sql", "params" and "batch". */
bool statement_set_sql(json_t *object, const struct mgc_statement *, struct mgc_outcome *);
bool statement_set_params(json_t *object, const struct mgc_statement *, struct mgc_outcome *);
bool statement_set_batch(
    json_t *object, const struct mgc_statement *, size_t count, struct mgc_outcome *);
