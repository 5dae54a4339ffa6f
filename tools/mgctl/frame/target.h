/* tools/mgctl/frame/target.h: the server that a command works on, and what its answers mean.
 * Whatever fails here has already said why on standard error, and has left the exit code in the
 * target. So a handler ends with "return target_close(&target)", also after a failed open. */
#pragma once
#include <jansson.h>

#include "tools/libmg/mg.h"
#include "tools/mgctl/frame/command.h"

enum target_mode {
	TARGET_EXISTING, /* a directory must exist; a private mgd is started if none runs there */
	TARGET_CREATE, /* the same, but a missing directory is created, which is said */
	TARGET_RUNNING, /* nothing is started */
};

struct target {
	struct mgc_db *db;
	const char *name;
	int exit_code; /* of the last failure, or EXIT_OK; a handler may set it */
};

/* The name is a directory or a URL. The tenant is NULL for admin routes and the default tenant. */
bool target_open(struct target *, const char *name, const char *tenant, enum target_mode);
/* The same with options of the caller's own. */
bool target_open_with(struct target *, const char *name, const struct mgc_options *);
/* The options that target_open() would pass to libmg, credentials included. */
struct mgc_options target_options(const char *name, const char *tenant, enum target_mode);
/* Whether the target is a URL that ends in /t/ and this tenant. */
bool target_names_tenant(const char *name, const char *tenant);
/* Returns the exit code. */
int target_close(struct target *);

/* One exchange of JSON. Takes the body, which may be NULL. Returns the answer, which is the
 * caller's, or NULL. Put users' text in the path with path_escape(). */
json_t *target_request(struct target *, const char *method, json_t *body, const char *path_format,
    ...) __attribute__((format(printf, 4, 5)));
/* The same for any call, such as an upload; a download answers {}. */
json_t *target_call(struct target *, const struct mgc_call *);
/* The same, but it says nothing, and returns the body of a refusal too: see the outcome. */
json_t *target_ask(struct mgc_db *, const struct mgc_call *, struct mgc_outcome *);
/* Says why a libmg call failed and records its exit code. Returns false. */
bool target_fail(struct target *, const struct mgc_outcome *);

/* The exit code for how a query ended. */
int outcome_exit_code(const struct mgc_outcome *);

#define PATH_SEGMENT_SIZE 1024
struct path_segment {
	char text[PATH_SEGMENT_SIZE];
};

/* Percent-encodes text for a path or a query string. Text too long for any name or key is wrong
 * usage. path_escape(name).text lasts to the end of the statement that it stands in. */
struct path_segment path_escape(const char *);
