/* tools/mgctl/commands/migrate/summary.h: a run's report, for people. The JSON is borrowed. */
#pragma once
#include <jansson.h>

/* One tenant of "up" or "baseline", as it finishes. */
void summary_tenant(const json_t *entry);
void summary_run(const json_t *report);
void summary_status(const json_t *report);
