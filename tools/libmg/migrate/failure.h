/* tools/libmg/migrate/failure.h: a failure to read the migrations, as the caller's outcome. */
#pragma once
#include "protocol/api/error.h"
#include "tools/libmg/outcome.h"

static inline bool
failure_of_source(struct mgc_outcome *outcome, const struct mg_error *error)
{
	outcome_clear(outcome);
	outcome_fail(outcome, error->code == MG_MIGRATION_REFUSED ? MGC_USAGE : MGC_SYSTEM,
	    mg_codes[MG_MIGRATION_REFUSED].name, "%s", error->message);
	return false;
}
