/* tools/libmg/query/schema.h: the SQL that creates and drops views and virtual tables. */
#pragma once
#include <jansson.h>

#include "tools/libmg/mg.h"

/* Sets the body's "batch". In a batch, text that the caller gave cannot add a statement. */
bool schema_set_batch(json_t *body, const struct mgc_request *, struct mgc_outcome *);
