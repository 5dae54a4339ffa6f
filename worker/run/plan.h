/* worker/run/plan.h: what planning offers the rest of this folder, beside statement_prepare(). */
#pragma once
#include "worker/run/statement.h"

/* Whether a statement with this first word is, if it writes at all, DML; and whether it is DDL. */
bool plan_changes_rows(struct mg_token keyword);
bool plan_changes_schema(struct mg_token keyword);
bool plan_gives_rows(const struct statement *);
bool plan_has_word(const struct statement *, const char *word);
/* Plans a new statement, which has only another's text and keyword, by the schema as it is now. */
bool plan_again(struct worker *, struct statement *copy);
/* Whether a statement that has just failed could be planned against the schema as it is now. */
bool plan_still_works(struct worker *, const struct statement *);
/* Adds " at line L, column C" to an error that the statement's text caused. The offset is in that
 * text, or -1 for its start. Returns false. */
bool plan_locate_error(struct worker *, const struct statement *, int offset);
