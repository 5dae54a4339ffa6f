/* supervisor/service/tenants/creation.h: bringing one new tenant into being, empty or from a staged
 * folder. See catalog/recover.h for the order of steps.
 * Ownership: embed it, zeroed, and release its record's settings after done(). */
#pragma once
#include "supervisor/service/tenants/admin.h"
#include "supervisor/store/catalog/record.h"

struct creation {
	struct record record;
	struct settings settings; /* as they will be */
	const char *staged, *origin; /* for an import; the second may be NULL */
	/* The tenant is NULL if it failed, as change.error says. */
	void (*done)(struct creation *, const struct tenant *);

	struct server *server;
	struct change change;
};

/* Checks the name and the settings, which may be NULL, and fills in all but record.suspended. A
 * name that is taken is MG_CONSTRAINT_FAILED. */
bool creation_plan(
    struct creation *, struct server *, const char *name, json_t *settings, struct mg_error *);
void creation_submit(struct creation *);
