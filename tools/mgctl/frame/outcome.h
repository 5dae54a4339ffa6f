/* tools/mgctl/frame/outcome.h: how a query ended, in words. */
#pragma once
#include "protocol/text/buffer.h"
#include "shm/clock.h"
#include "tools/libmg/mg.h"

/* How long a command waits for a commit that is under way, or being reconciled, to settle. */
#define OUTCOME_SETTLE_NS (2 * MG_NS_PER_S)

/* Says why a call failed, and for a refused credential where that comes from. */
void outcome_report(const struct mgc_outcome *);
/* Pauses between two looks at a status. Returns false, without a pause, once the time is up. */
bool outcome_pause(int64_t until_ns);
/* Appends "nothing was committed", "2 commits stand, the last at statement 5 (epoch E)" or that
 * the outcome is unknown. */
void receipt_describe(struct mg_buffer *, const struct mgc_receipt *);
