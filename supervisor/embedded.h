/* supervisor/embedded.h: the private mgd that a client starts, and that exits with the last one. */
#pragma once
#include "supervisor/service/service.h"

/* Forks. The parent exits, with 0 once the child has called embedded_ready(), and otherwise as the
 * child did. The child returns, in a session of its own, with none of its starter's descriptors
 * but standard error. Call it before any thread or file is opened. */
bool embedded_detach(struct mg_error *);
/* Makes a file in the data directory standard error. Returns the starter's, for a failure to start.
 */
int embedded_begin_log(void);
/* Lets the starter go, and waits for the last client to leave. */
void embedded_ready(struct service *, int data_fd);
