/* worker/run/survey.h: one reading of a whole request before any of it runs. Whatever can be
 * refused from the text alone is refused here, while nothing has committed. */
#pragma once
#include "worker/run/params.h"

/* Describes the job in its block, checks its parameters, pragmas and shape (batch, key, pages), and
 * sets worker->key.binding. The items start at the first SQL text. *may_write is set for an atomic
 * job, and errs towards true. The params are scratch space. */
bool survey_request(struct worker *, struct mg_items, struct params *, bool *may_write);
/* Whether the text after this first word shows that the statement is a query. */
bool survey_only_reads(struct mg_token keyword, struct mg_lexer rest);
/* The refusals that planning may also find cause for. They return false. */
bool survey_fail_key(struct worker *);
bool survey_fail_pages(struct worker *);
