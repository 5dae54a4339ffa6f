/* tools/mgctl/commands/tenants/bulk.h: doing one thing to thousands of tenants. One that fails does
 * not stop the others, unless the server is gone or refuses the credential. */
#pragma once
#include "tools/mgctl/commands/tenants/tenants.h"

enum bulk_result {
	BULK_DONE,
	BULK_SKIPPED, /* an earlier run did it */
	BULK_FAILED, /* the outcome says why */
	BULK_HOPELESS, /* the same, and so would all the others */
};

struct bulk {
	const char *doing, *done; /* "Importing", "Imported" */
	const json_t *items; /* objects, each with a "name" */
	enum bulk_result (*step)(
	    struct target *, const json_t *item, void *arg, struct mgc_outcome *);
	void *arg;
};

/* Prints the summary, and sets the target's exit code. Returns whether it got to the end. */
bool bulk_run(const struct call *, struct target *, const struct bulk *);
