/* supervisor/front/admin/audit.h: how an administrative request ends. */
#pragma once
#include "supervisor/net/http.h"

/* Logs "EVENT DETAILS credential=ID by=NAME". Call it before the reply. */
void audit(const struct request *, const char *event, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* {"error": MESSAGE}, with the status of the error's code. */
void audit_refuse(struct request *, const struct mg_error *);
/* The tenant of that name, if the caller reaches it. Another's fails like one that is not there. */
struct tenant *audit_tenant(const struct request *, const char *name, struct mg_error *);
