#include "protocol/text/suggest.h"
#include "tools/node/addon/bridge/environment.h"
#include "tools/node/addon/bridge/job.h"
#include "tools/node/addon/exports.h"

static napi_value
new_id(napi_env env, napi_callback_info info)
{
	char id[MGC_ID_SIZE];

	(void)info;
	mgc_id_new(id);
	return js_text(env, id);
}

struct words {
	const char *typed;
	const char *const *known;
	size_t count;
};

/* (typed, known): the known word that was most likely meant, or null. */
static napi_value
suggest(napi_env env, napi_callback_info info)
{
#define STRUCT struct words
	static const struct field fields[] = { { FIELD("an option's name", TEXT, typed) },
		{ LIST("known", &text_item, known, count) }, { 0 } };
	struct js_arguments args = js_arguments(env, info);
	struct arena arena = { 0 };
	struct words words = { .typed = "" };
	napi_value out = NULL;

	if (read_values(env, &arena, args.at, fields, &words)) {
		struct mg_suggestion suggestion = { .typed = words.typed };

		for (size_t i = 0; i < words.count; i++)
			mg_suggest(&suggestion, words.known[i]);
		out = js_text(env, suggestion.best);
	}
	arena_free(&arena);
	return out;
}

/* The function of every method and job. Its data is the export. */
static napi_value
call_export(napi_env env, napi_callback_info info)
{
	struct js_arguments args = js_arguments(env, info);
	const struct export *export = args.data;
	struct method_call call = { .at = args.at };
	napi_value out = NULL;

	if (export->method == NULL)
		return job_run(env, &export->job, args.at);
	if ((call.box = box_of(env, args.at[0])) != NULL)
		out = export->method(env, &call);
	arena_free(&call.arena);
	return out;
}

static const struct export own_exports[] = { { "newId", .function = new_id },
	{ "suggest", .function = suggest }, { "release", .function = box_give_up },
	{ "setMakers", .function = environment_set_makers }, { 0 } };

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
			napi_create_function(env, e->name, NAPI_AUTO_LENGTH,
			    e->function != NULL ? e->function : call_export, (void *)e, &function);
			js_set(env, exports, e->name, function);
		}
	js_set(env, exports, "version", js_text(env, mgc_version()));
	return exports;
}
