#include "tools/node/addon/bridge/jobs/job.h"
#include "tools/node/addon/bridge/owners/environment.h"
#include "tools/node/addon/exports.h"

static napi_value
new_id(napi_env env, napi_callback_info info)
{
	char id[MGC_ID_SIZE];

	(void)info;
	mgc_id_new(id);
	return js_text(env, id);
}

static const struct export own_exports[] = { { "newId", new_id }, { "release", box_give_up },
	{ "setMakers", environment_set_makers }, { 0 } };

NAPI_MODULE_INIT()
{
	static const struct export *const tables[] = { own_exports, handle_exports, query_exports,
		result_exports, call_exports, migrate_exports, NULL };
	napi_value function = NULL;

	if (!environment_start(env) || !jobs_start(env)) {
		napi_throw_error(env, NULL, "could not start a thread");
		return NULL;
	}
	for (const struct export *const *table = tables; *table != NULL; table++)
		for (const struct export *e = *table; e->name != NULL; e++) {
			napi_create_function(
			    env, e->name, NAPI_AUTO_LENGTH, e->function, NULL, &function);
			js_set(env, exports, e->name, function);
		}
	js_set(env, exports, "version", js_text(env, mgc_version()));
	return exports;
}
