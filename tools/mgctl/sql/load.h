/* tools/mgctl/sql/load.h: a script too long for one request, sent in pieces through a session.
 * It means what it would mean in one request: the first failure stops it, a timeout covers all of
 * it, an atomic one commits once, and a transaction left open is rolled back and fails. */
#pragma once
#include "tools/mgctl/sql/reader.h"
#include "tools/mgctl/sql/runner.h"

/* Even with every byte escaped in JSON, this fits the default max_request_size. */
#define LOAD_PIECE_BYTES ((size_t)1 << 20)

/* Whether the input, read up to LOAD_PIECE_BYTES, can go as it is in one request. */
bool load_needless(const struct reader *);
/* Says why it failed, if it did. Follow it with runner_finish(). */
void load_run(struct runner *, struct reader *);
