/* tools/node/addon/bridge/owners/environment.h: what the addon keeps for each JavaScript
 * environment: the main thread's, or a worker's. Setting a property through Node-API costs as much
 * as calling a function. So the objects that every query needs are built by the functions of
 * src/bridge/makers.ts, from their arguments. */
#pragma once
#include "tools/node/addon/bridge/owners/held.h"
#include "tools/node/addon/bridge/values/js.h"

#define MAKERS(X) \
	X(MAKE_OUTCOME, "outcome") \
	X(MAKE_RECEIPT, "receipt") \
	X(MAKE_RUN, "run") \
	X(MAKE_TABLE, "table")

#define AS_MAKER(id, name) id,
enum maker {
	MAKERS(AS_MAKER) NMAKERS
};

struct environment {
	struct loop *loop;
	struct held held;
	napi_ref makers[NMAKERS];
};

/* Once for each environment. */
bool environment_start(napi_env);
struct environment *environment_of(napi_env);

/* setMakers(object), before any other call. */
napi_value environment_set_makers(napi_env, napi_callback_info);
/* As the makers of js.h: if an argument is NULL, an exception is already pending. */
napi_value environment_make(napi_env, enum maker, const napi_value *arguments, size_t count);
