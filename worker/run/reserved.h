/* worker/run/reserved.h: the uses of a reserved name that the authorizer never hears of, such as
 * the target of REFERENCES, the new name in RENAME TO, a view's body and an FTS table's options. */
#pragma once
#include "worker/run/statement.h"

/* Refuses a planned statement that has a reserved name anywhere but in a string's value. */
bool reserved_check(struct worker *, const struct statement *);
