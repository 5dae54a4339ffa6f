#include "tools/node/addon/bridge/environment.h"

#include <stdlib.h>

static void
forget_makers(napi_env env, struct environment *environment)
{
	for (size_t i = 0; i < NMAKERS; i++) {
		if (environment->makers[i] != NULL)
			napi_delete_reference(env, environment->makers[i]);
		environment->makers[i] = NULL;
	}
}

static void
environment_end(napi_env env, void *data, void *hint)
{
	struct environment *environment = data;

	(void)hint;
	forget_makers(env, environment);
	free(environment);
}

bool
environment_start(napi_env env)
{
	struct environment *environment = calloc(1, sizeof *environment);

	if (environment != NULL &&
	    napi_set_instance_data(env, environment, environment_end, NULL) == napi_ok)
		return true;
	free(environment);
	return false;
}

struct environment *
environment_of(napi_env env)
{
	void *environment = NULL;

	napi_get_instance_data(env, &environment);
	return environment;
}

napi_value
environment_set_makers(napi_env env, napi_callback_info info)
{
	static const char *const names[] = { [MAKE_RUN] = "run", [MAKE_TABLE] = "table" };
	napi_value makers = js_arguments(env, info).at[0], maker;

	forget_makers(env, environment_of(env));
	for (size_t i = 0; i < NMAKERS; i++)
		if (napi_get_named_property(env, makers, names[i], &maker) != napi_ok ||
		    napi_create_reference(env, maker, 1, &environment_of(env)->makers[i]) !=
			napi_ok)
			js_no_memory(env);
	return NULL;
}

napi_value
environment_make(napi_env env, enum maker which, const napi_value *arguments, size_t count)
{
	napi_value maker, made = NULL;

	for (size_t i = 0; i < count; i++)
		if (arguments[i] == NULL)
			return NULL;
	if (napi_get_reference_value(env, environment_of(env)->makers[which], &maker) != napi_ok ||
	    napi_call_function(env, maker, maker, count, arguments, &made) != napi_ok)
		js_no_memory(env);
	return made;
}
