/* worker/migrate/migrate.h: MG_OP_MIGRATE. Its arguments are the action and the request's JSON
 * body (protocol/api/migration.h). Its result is the answer's members, without braces. */
#pragma once
#include "worker/worker.h"

bool migrate_run(struct worker *);
