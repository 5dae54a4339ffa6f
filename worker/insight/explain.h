/* worker/insight/explain.h: the plan of a statement that is about to run. */
#pragma once
#include "worker/run/statement.h"

/* Appends a line for each step of the plan, indented by its depth; and to the advice a CREATE INDEX
 * for each index that would avoid a full scan. A statement such as COMMIT has neither. Returns
 * false if it is not possible now. It leaves no error, and no trace on the connection. */
bool explain_statement(
    struct worker *, const struct statement *, struct mg_buffer *plan, struct mg_buffer *advice);
/* Whether that can read the schema. It must not if this would begin a transaction's snapshot early,
 * and then gives no advice, and a plan by the schema as it was last read. */
bool explain_may_read(const struct worker *);
