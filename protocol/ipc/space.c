#include "protocol/ipc/space.h"

#include "protocol/text/units.h"

#define MIB (INT64_C(1) << 20)

static int64_t
rounded(int64_t bytes)
{
	return bytes < MIB ? bytes : bytes / MIB * MIB;
}

bool
mg_space_refuse(
    struct mg_error *error, enum mg_space_kind kind, int64_t held, int64_t min_free_space)
{
	static const char *const advice[MG_NSPACE_KINDS] = {
		[MG_SPACE_DATA] = "its database may not grow, but reads and deletes still work",
		[MG_SPACE_REWRITE] = "end its long reads and transactions, so that its WAL can be "
				     "emptied, and change fewer rows at a time",
		[MG_SPACE_READ] = "sort or select less at a time, or stream the result",
		[MG_SPACE_COPY] = "there is no room for a temporary table or a copy",
	};

	return mg_fail(error, MG_STORAGE_LIMIT_EXCEEDED,
	    "the tenant's disk budget is used up: it holds %s, and the disk is too near "
	    "min_free_space (%s) for more; %s. The server's admin can add disk space, or raise the "
	    "tenant's weight",
	    mg_size_format(rounded(held)).text, mg_size_format(rounded(min_free_space)).text,
	    advice[kind]);
}
