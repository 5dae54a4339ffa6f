/* supervisor/auth/audit.h: how an administrative request ends. */
#pragma once
#include "supervisor/http/http.h"

/* Logs "EVENT DETAILS credential=ID by=NAME". Call it before the reply. */
void audit(const struct request *, const char *event, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* {"error": MESSAGE}, with the status of the error's code. */
void audit_refuse(struct request *, const struct mg_error *);
/* Refuses a member that is not among the keys, which end with NULL: a misspelt limit must not pass
 * for no limit. */
bool audit_keys(json_t *body, const char *const *keys, struct mg_error *);
/* The tenant of that name, if the caller reaches it. Another's fails like one that is not there. */
struct tenant *audit_tenant(const struct request *, const char *name, struct mg_error *);
