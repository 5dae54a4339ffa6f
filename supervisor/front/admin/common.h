/* supervisor/front/admin/common.h: what the administrative routes share. */
#pragma once
#include "supervisor/net/http.h"
#include "supervisor/service/admin.h"

/* These reply with the error if they return NULL or false. */

/* The tenant that the path's {name} names. */
struct tenant *request_named_tenant(struct request *);
/* A job whose arg is the request, and which is abandoned if the client goes. */
struct admin_job *request_job(struct request *, struct tenant *, job_step *done);
/* The same, on the tenant that the path names. */
struct admin_job *request_tenant_job(struct request *, job_step *done);
/* An argument of the query string. Leaves *out alone if it is absent. */
bool request_number(struct request *, const char *name, int64_t least, int64_t most, int64_t *out);
/* For done(). */
bool job_succeeded(struct admin_job *);
#define FILE_ARGUMENTS "wal_size", "journal_size"
bool request_database_file(struct request *, struct database_file *);

/* These take both references, and give NULL without memory. */
json_t *json_merged(json_t *object, json_t *more);
json_t *json_appended(json_t *array, json_t *item);
