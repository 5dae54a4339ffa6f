/* tools/mgctl/commands/tenants/tenants.h: what the tenant, token and user commands share. */
#pragma once
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/frame/target.h"

/* The answer to one call, which the caller owns; or NULL, and the outcome says why. It takes the
 * body, which may be NULL. Ctrl-C gives the call up. With a label, a transfer shows its progress.
 */
struct admin_call {
	const char *method;
	json_t *body;
	enum mgc_transfer transfer;
	int fd;
	const char *label;
	/* Takes the place of that progress, and of the look at Ctrl-C. */
	bool (*waiting)(void *arg, int64_t bytes, int64_t total);
	void *arg;
};
json_t *admin_try(struct target *, const struct admin_call *, struct mgc_outcome *,
    const char *path_format, ...) __attribute__((format(printf, 4, 5)));
/* Says why such a call failed, and sets the exit code. If it was to change something, and got no
 * answer, the outcome is unknown. */
void admin_report(struct target *, const struct mgc_outcome *, bool changes);
/* Makes an outcome for a failure of mgctl's own, and returns NULL. */
json_t *admin_fail(struct mgc_outcome *, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A whole command that is one change: it opens the target, calls, shows and closes. Without --json
 * the answer goes to say(). Takes the body. */
int admin_change(const struct call *, const char *method, const char *path, json_t *body,
    void (*say)(const struct call *, const json_t *answer));
/* The same, but the caller closes the target. Returns whether the change was made. */
bool admin_change_at(struct target *, const struct call *, const char *method, const char *path,
    json_t *body, void (*say)(const struct call *, const json_t *answer));
/* A whole command that is one list. */
int admin_list(const struct call *, const char *path, const struct field *);

struct route {
	char text[PATH_SEGMENT_SIZE + 64];
};

/* The name, escaped, between two literal parts of a path. */
struct route admin_route(const char *before, const char *name, const char *after);

/* These return EXIT_OK, or complain of wrong usage. The settings are the KEY=VALUE arguments from
 * the first on, as an object that is the caller's either way. */
int tenant_check_name(const struct call *, const char *name);
int tenant_settings(const struct call *, size_t first, json_t **out);
/* Prints the warnings in the answer to an import, a restore or a check. */
void tenant_warn(const char *name, const json_t *answer);
/* Says how to get the old database back, from the answer to a drop or a restore. */
void tenant_say_kept(const struct call *, const json_t *answer);

int tenant_create(const struct call *);
int tenant_import(const struct call *);
int tenant_restore(const struct call *);
int tenant_rewind(const struct call *); /* a restore with --at or --before */
int tenant_clone(const struct call *);
int tenant_backup(const struct call *);
int tenant_move(const struct call *);
