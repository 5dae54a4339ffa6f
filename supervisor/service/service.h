/* supervisor/service/service.h: what a front end is given: the engine, and the handles of this
 * layer's modules. A module itself is handed only what it needs, when it is opened. */
#pragma once
#include "supervisor/engine/engine.h"

struct service {
	struct engine *engine; /* and through it the loop, the files' thread and the counters */
	const struct config *config;
	struct admin *admin;
	struct auth *auth;
	struct catalog *catalog;
	struct cursors *cursors;
	struct drain *drain;

	int unanswered; /* requests that have begun, and whose replies are not yet sent in full */
	bool embedded, landlock;
	int64_t started_ns;
	int64_t drain_deadline_ms; /* that the latest drain was given */
	/* Reads the settings, with these overrides on top, the TLS files and admin.token again, and
	 * applies them all. If it fails, nothing has changed. */
	bool (*reload)(struct service *, const json_t *overrides, struct mg_error *);
};
