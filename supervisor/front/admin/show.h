/* supervisor/front/admin/show.h: listing and showing tenants. */
#pragma once
#include "supervisor/front/admin/common.h"

void list_tenants(struct request *);
void reply_shown(struct admin_job *); /* after admin_measure() */
/* The answer to a change: the tenant's name, id, state and settings. */
json_t *describe_tenant(const struct tenant *);

/* Takes the answer. A job that has checked a file has a list of warnings, even if it is empty. */
json_t *with_warnings(const struct admin_job *, json_t *answer);
/* Where in the trash the old database is, and until when. */
json_t *describe_kept(const struct admin_job *);
json_t *describe_kept_epoch(const struct admin_job *);
void reply_restored(struct admin_job *);
