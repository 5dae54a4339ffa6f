/* tools/mgctl/sql/fleet.h: one request on many tenants, with their rows as one result. */
#pragma once
#include "tools/mgctl/frame/target.h"
#include "tools/mgctl/sql/runner.h"

/* Whether the call's --all, --tenant or --then ask for this. */
bool fleet_wanted(const struct call *);
/* The target is open, for no tenant. Prints the rows, names each tenant that fails, and returns the
 * exit code. */
int fleet_run(const struct call *, struct target *, const struct runner *, const struct script *);
