/* worker/migrate/schema.h: a tenant's schema in a form that can be compared with another's. */
#pragma once
#include <jansson.h>

#include "worker/worker.h"

/* Adds "schema" to the answer: for each "TYPE NAME", a hash of its definition that ignores spacing,
 * comments, quoting and the case of names. */
bool schema_describe(struct worker *, json_t *answer);
