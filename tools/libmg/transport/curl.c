#include "tools/libmg/transport/curl.h"

#include "tools/libmg/outcome.h"

bool
libcurl_load(struct mgc_outcome *outcome)
{
	const char *problem = mg_libcurl_load();

	return problem == NULL ||
	    outcome_fail(
		outcome, MGC_SYSTEM, "SYSTEM_ERROR", "could not load libcurl: %s", problem);
}
