/* tools/mgctl/live/sessions.h: mgctl sessions, and the sessions that "kill" ends. */
#pragma once
#include "tools/mgctl/live/source.h"

int sessions_run(const struct call *);
/* The selected sessions as rows of idle transactions, for kill_queries(): those whose transaction
 * is at least so old, or with a negative age all. It is empty if mgd does not answer. */
json_t *sessions_to_kill(struct source *, const struct selection *, int64_t least_age_ms);
/* What became of a session's transaction, from the "outcome" of mgd's answer. */
const char *session_outcome_text(const json_t *answer);
