/* supervisor/front/json/queries.h: "::running" and "::kill", which answer with rows but need no
 * worker. */
#pragma once
#include "supervisor/net/http.h"

/* Each answers the request. The status is that of the command's own query. */
void command_running(struct request *, enum mg_format, const struct mg_status *own);
void command_kill(
    struct request *, enum mg_format, const struct mg_status *own, const struct mg_id *);
