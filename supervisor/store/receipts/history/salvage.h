/* supervisor/store/receipts/history/salvage.h: checking the history, and rebuilding a damaged one.
 */
#pragma once
#include "supervisor/store/receipts/history/history.h"

#define DAMAGED_SUFFIX ".damaged"

/* Reads all of an open history, and counts its outcomes. */
bool history_verify(struct history *, int64_t *outcomes, struct mg_error *);

/* Replaces the file, which nobody may have open, by one with the outcomes that can still be read.
 * The old one stays beside it. On entry the state says what the file should have held; on return,
 * "since" lies after the last outcome that was lost. */
bool history_salvage(struct history_state *, int64_t *outcomes, struct mg_error *);
