/* tools/node/addon/bridge/js.h: making JavaScript values.
 * A maker that fails returns NULL with an exception pending. Every Node-API call refuses NULL, and
 * the first exception is the one that is thrown, so callers need not check each step. */
#pragma once
#define NAPI_VERSION 8
#include <node_api.h>

#include "tools/libmg/mg.h"

#define JS_MAX_ARGUMENTS 6

/* Missing ones are undefined. */
struct js_arguments {
	napi_value at[JS_MAX_ARGUMENTS];
	void *data; /* what the function was created with */
};

struct js_arguments js_arguments(napi_env, napi_callback_info);

/* Each throws, and returns false. src/errors.ts gives the exception its class. */
bool js_usage(napi_env, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool js_no_memory(napi_env);

napi_value js_null(napi_env);
napi_value js_object(napi_env);
napi_value js_boolean(napi_env, bool);
napi_value js_number(napi_env, double);
napi_value js_bigint(napi_env, int64_t);
napi_value js_unsigned(napi_env, uint64_t); /* also a bigint */
napi_value js_buffer(napi_env, const char *bytes, size_t length);
napi_value js_string(napi_env, const char *bytes, size_t length);
/* null for NULL. */
napi_value js_text(napi_env, const char *);
void js_set(napi_env, napi_value object, const char *name, napi_value);
