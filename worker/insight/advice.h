/* worker/insight/advice.h: finding indexes that would spare a statement a full scan. */
#pragma once
#include "worker/worker.h"

/* The columns of EXPLAIN QUERY PLAN. */
enum {
	PLAN_ID,
	PLAN_PARENT,
	PLAN_DETAIL = 3
};

/* Whether that step of a plan goes through all rows, if only to build an index of its own. */
bool advice_is_scan(const char *detail);
/* Appends a CREATE INDEX and a newline for each. It may leave an error set. */
void advice_find(struct worker *, const char *sql, bool writes, struct mg_buffer *);
