#include "tools/node/addon/bridge/js.h"

#include <stdarg.h>
#include <stdio.h>

/* The body of a maker: the call's last argument is where the value goes. */
#define RETURN_MADE(call, ...) \
	napi_value made = NULL; \
	if (call(env, ##__VA_ARGS__, &made) != napi_ok) \
		js_no_memory(env); \
	return made

struct js_arguments
js_arguments(napi_env env, napi_callback_info info)
{
	struct js_arguments arguments = { 0 };
	size_t count = JS_MAX_ARGUMENTS;

	napi_get_cb_info(env, info, &count, arguments.at, NULL, &arguments.data);
	return arguments;
}

bool
js_usage(napi_env env, const char *format, ...)
{
	char message[MGC_MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof message, format, args);
	va_end(args);
	napi_throw_type_error(env, NULL, message);
	return false;
}

bool
js_no_memory(napi_env env)
{
	napi_throw_range_error(env, NULL, "out of memory, or a value too large for JavaScript");
	return false;
}

napi_value
js_object(napi_env env)
{
	RETURN_MADE(napi_create_object);
}

napi_value
js_boolean(napi_env env, bool value)
{
	RETURN_MADE(napi_get_boolean, value);
}

napi_value
js_number(napi_env env, double value)
{
	RETURN_MADE(napi_create_double, value);
}

napi_value
js_bigint(napi_env env, int64_t value)
{
	RETURN_MADE(napi_create_bigint_int64, value);
}

napi_value
js_buffer(napi_env env, const char *bytes, size_t length)
{
	RETURN_MADE(napi_create_buffer_copy, length, length > 0 ? bytes : "", NULL);
}

napi_value
js_string(napi_env env, const char *bytes, size_t length)
{
	RETURN_MADE(napi_create_string_utf8, bytes, length);
}

napi_value
js_null(napi_env env)
{
	RETURN_MADE(napi_get_null);
}

napi_value
js_unsigned(napi_env env, uint64_t value)
{
	RETURN_MADE(napi_create_bigint_uint64, value);
}

napi_value
js_text(napi_env env, const char *text)
{
	return text != NULL ? js_string(env, text, NAPI_AUTO_LENGTH) : js_null(env);
}

void
js_set(napi_env env, napi_value object, const char *name, napi_value value)
{
	napi_set_named_property(env, object, name, value);
}
