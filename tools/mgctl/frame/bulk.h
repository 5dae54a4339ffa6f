/* tools/mgctl/frame/bulk.h: doing one thing to thousands of tenants. One that fails does
 * not stop the others, unless the server is gone or refuses the credential. */
#pragma once
#include "tools/mgctl/frame/target.h"

#define OPTION_BULK_JOBS \
	{ \
		"jobs", OPTION_NUMBER, "N", "Tenants at once (default 8, at most 64)", \
		    .letter = 'j' \
	}

enum bulk_result {
	BULK_DONE,
	BULK_SKIPPED, /* an earlier run did it */
	BULK_FAILED, /* the outcome says why */
	BULK_PARTLY_DONE, /* it failed, but may have changed something, so it is always named */
	BULK_FATAL, /* it failed, and so would all the others */
};

struct bulk {
	const char *doing, *done; /* "Importing", "Imported"; without the second, no summary */
	const json_t *items; /* objects, each with a "name" */
	/* Runs on several threads at once, so it prints nothing and leaves the target as it is. */
	enum bulk_result (*step)(
	    struct target *, const json_t *item, void *arg, struct mgc_outcome *);
	void *arg;
	bool in_order; /* step() then runs on the calling thread alone, free of those rules */
};

/* Prints the summary, and sets the target's exit code. Returns whether it got to the end. */
bool bulk_run(const struct call *, struct target *, const struct bulk *);
