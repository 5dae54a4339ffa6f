/* tools/node/addon/exports.h: what each file adds to the addon. src/bridge/native.ts has the types.
 */
#pragma once
#include "tools/node/addon/bridge/js.h"

struct export
{
	const char *name;
	napi_callback function;
};

/* Each ends with an empty one. */
extern const struct export handle_exports[], query_exports[], result_exports[], call_exports[],
    migrate_exports[];
