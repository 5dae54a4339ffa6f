/* supervisor/service/move/history.h: a tenant's history follows it to its new node. Most files go
 * while the tenant still runs, before that node knows it, so these jobs name it by its id. The
 * files wait under staging/ until the tenant has started there. See service/admin.h. */
#pragma once
#include "supervisor/service/admin.h"

struct history_args {
	struct mg_id tenant;
	const char *file; /* a name */
	const char
	    *upload; /* for move_receive_history(): a path under staging/, lent until done() */
};

/* Result: a report with the "files" that this node has, and its "room" for more. */
void move_list_history(struct admin_job *, const struct history_args *);
/* Result: the file's descriptor in job->fd, for done() to close, and its size. */
void move_send_history(struct admin_job *, const struct history_args *);
void move_receive_history(struct admin_job *, const struct history_args *);
/* Puts the files that wait before the tenant's own. */
void move_adopt_history(struct admin_job *, const struct history_args *);
void move_discard_history(struct admin_job *, const struct history_args *);
