/* supervisor/front/hrana/baton.h: all that mgd needs to know of a stream, which its client keeps.
 * So a stream without a worker costs nothing, and outlives a restart. A baton grants nothing: its
 * session is found as any other is, among the caller's own. Its check only tells a mistake, or
 * another owner's baton, from a stream that has expired. */
#pragma once
#include "protocol/api/id.h"
#include "protocol/ipc/hrana.h"

/* Zero is a new stream. */
struct baton {
	struct mg_id session; /* zero if the stream has no worker */
	uint64_t requests; /* that the session has had, so a baton with a worker works once */
	struct mg_counters counters;
	uint64_t in_transaction; /* without a session: in one that is aborted */
};

#define BATON_TEXT_SIZE 128

struct baton_text {
	char text[BATON_TEXT_SIZE];
};

/* The query's id makes each one differ from the last. */
struct baton_text baton_format(
    const struct baton *, const struct mg_id *owner, const struct mg_id *query_id);
bool baton_parse(const char *text, const struct mg_id *owner, struct baton *out);
