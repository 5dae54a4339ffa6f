/* worker/process/template.h: a template keeps its tenant's database open, with the schema parsed
 * and no transaction, and forks the tenant's workers. It never gets a job. Invariant: once it is
 * ready it does not call SQLite again, and ends without closing anything. So it never writes,
 * checkpoints or removes a WAL. */
#pragma once
#include "worker/worker.h"

/* Returns only in a worker. Exits if the database cannot be opened or needs an upgrade: mgd then
 * leaves that to a worker with a job. */
void template_serve(struct worker *);
/* In such a worker: makes the connection its own, or else closes it. */
void template_claim(struct worker *);
/* In any worker: whether its open file has been deleted, replaced or emptied. mgd is then asked to
 * replace the template. */
bool template_file_is_lost(const struct worker *);
/* In any worker. A connection reads the planner's statistics only with the schema, and changing
 * them does not change that. So after such a commit, mgd is asked to replace the template. */
void template_note_analysis(void);
void template_note_commit(const struct worker *);
