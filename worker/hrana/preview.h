/* worker/hrana/preview.h: one reading of a whole pipeline before any of it runs. */
#pragma once
#include "worker/hrana/items.h"

/* Describes the job in its block, refuses a pragma that would end unused, and sets
 * worker->key.binding. The items start at the first request. *only_reads errs towards false. */
bool preview_pipeline(struct worker *, struct mg_items, bool *only_reads);
