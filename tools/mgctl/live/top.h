/* tools/mgctl/live/top.h: the full-screen view of live queries. */
#pragma once
#include "tools/mgctl/live/source.h"

/* Label, key of the row, whether the largest comes first. */
#define TOP_ORDERS(X) \
	X("age", "elapsed_ms", true) \
	X("left", "deadline_ms_remaining", false) \
	X("steps", "steps", true) \
	X("memory", "memory_bytes", true) \
	X("tenant", "tenant", false) \
	X("state", "state", false)

struct top_options {
	struct selection selection;
	size_t order; /* a position in TOP_ORDERS */
	int64_t interval_ms;
};

/* Needs a terminal on standard input and output, and leaves it as it was. Returns the exit code. */
int top_run(struct source *, const struct top_options *);
