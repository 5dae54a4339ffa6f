/* tools/node/addon/bridge/environment.h: what the addon keeps for each JavaScript
 * environment: the main thread's, or a worker's. Setting an element through Node-API costs as much
 * as calling a function, so a result's arrays are built by the functions of src/bridge/makers.ts,
 * from their arguments. */
#pragma once
#include "tools/node/addon/bridge/js.h"

enum maker {
	MAKE_RUN,
	MAKE_TABLE,
	NMAKERS
};

struct environment {
	struct loop *loop;
	napi_ref makers[NMAKERS];
};

/* Once for each environment. */
bool environment_start(napi_env);
struct environment *environment_of(napi_env);

/* setMakers(object), before any other call. */
napi_value environment_set_makers(napi_env, napi_callback_info);
/* As the makers of js.h: if an argument is NULL, an exception is already pending. */
napi_value environment_make(napi_env, enum maker, const napi_value *arguments, size_t count);
