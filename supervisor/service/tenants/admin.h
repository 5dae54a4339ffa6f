/* supervisor/service/tenants/admin.h: the handlers of /admin/tenants. Those that take a tenant get
 * one that the caller may do this to, on loan as from tenant_find(). */
#pragma once
#include "supervisor/engine/tenant/close.h"
#include "supervisor/front/admin/audit.h"

/* In an imported tenant's folder: what its importer called the source, so that it can resume. */
#define ORIGIN_FILE "origin"
#define ORIGIN_SIZE 1024

#define STRINGS_SETTING "double_quoted_strings"
#define STRINGS_KEPT \
	STRINGS_SETTING " is now on for this tenant, because its views or triggers need it; " \
			"a misspelt name in double quotes is then taken for a string"

void admin_list(struct request *);
void admin_create(struct request *);
void admin_import(struct request *);

void admin_show(struct request *, struct tenant *);
void admin_set(struct request *, struct tenant *);
void admin_suspend(struct request *, struct tenant *);
void admin_resume(struct request *, struct tenant *);
void admin_drop(struct request *, struct tenant *);
void admin_restore(struct request *, struct tenant *);
void admin_backup(struct request *, struct tenant *);
void admin_vacuum(struct request *, struct tenant *);
void admin_check(struct request *, struct tenant *);

/* Unless the tenant has a value of its own for STRINGS_SETTING, turns that on and logs it. Returns
 * whether the change is on its way. If it fails, the tenant's next worker asks again. */
bool admin_keep_strings(struct tenant *);
/* The answer to a change: the tenant's name, id, state and settings. */
json_t *admin_describe(const struct tenant *);
/* Logs the event with the tenant's own settings. */
void admin_audit_settings(const struct request *, const char *event, const struct tenant *);
/* tenant_close(), with the reason if it will not call back. */
bool admin_close(struct tenant *, void (*done)(void *arg, const struct mg_error *), void *arg,
    struct mg_error *);
/* The answer to a drop or a restore: where in the trash the old database is, and until when. */
json_t *admin_describe_kept(const char *tenant_name, const char *kept);
