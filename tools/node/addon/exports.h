/* tools/node/addon/exports.h: what each file adds to the addon. src/bridge/native.ts has the types.
 */
#pragma once
#include "tools/node/addon/bridge/job.h"

/* What a method is called with. The arena is freed when it returns. */
struct method_call {
	struct box *box; /* that of the first argument */
	const napi_value *at; /* all the arguments */
	struct arena arena;
};

/* Each is a plain function, a method or a job. */
struct export
{
	const char *name;
	napi_callback function;
	napi_value (*method)(napi_env, struct method_call *);
	struct job_kind job;
};

/* Each ends with an empty one. */
extern const struct export handle_exports[], query_exports[], result_exports[], call_exports[],
    migrate_exports[];
