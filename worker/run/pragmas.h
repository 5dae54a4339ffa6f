/* worker/run/pragmas.h: outside a session a pragma ends with its request. One that affects results,
 * and has no statement after it to affect, was meant for later requests, which would run without
 * it. Giving a pragma the value that it starts with, or setting it again after its use, is
 * harmless. */
#pragma once
#include "protocol/text/lexer.h"
#include "worker/worker.h"

/* Each has a bit for each such pragma. They start at zero. */
struct pragmas {
	unsigned set, used, unused;
};

/* Follows the next SQL text of the request. A NUL must follow it. */
void pragmas_follow(const struct worker *, struct pragmas *, struct mg_lexer text);
/* After the last text: refuses a request that leaves a change unused. */
bool pragmas_check(struct worker *, const struct pragmas *);
/* Whether each of them has the value that it starts with. */
bool pragmas_are_as_new(struct worker *);
bool pragmas_value_is_on(struct mg_token);
