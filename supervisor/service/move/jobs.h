/* supervisor/service/move/jobs.h: the steps of a move, as store/catalog/move.h draws them. Each is
 * an administrative job on its tenant: see service/admin.h. */
#pragma once
#include "supervisor/service/admin.h"

struct move_args {
	struct mg_id move; /* for all but leave */
	struct mg_id ticket; /* commit and start */
	const char *peer; /* leave and expect; shorter than MOVE_PEER_SIZE */
	const char *name; /* expect, whose job has no tenant unless one of that name is here */
	json_t *manifest; /* expect */
	struct database_file file; /* load */
};

/* Result: a report with the "manifest" that move_expect() takes. */
void move_leave(struct admin_job *, const struct move_args *);
void move_commit(struct admin_job *, const struct move_args *);
void move_finish(struct admin_job *, const struct move_args *);
void move_expect(struct admin_job *, const struct move_args *);
void move_load(struct admin_job *, const struct move_args *);
void move_start(struct admin_job *, const struct move_args *);
/* Result: if that has removed the tenant, a report whose "state" is "absent". */
void move_abort(struct admin_job *, const struct move_args *);
