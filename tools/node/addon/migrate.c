/* tools/node/addon/migrate.c: runs of migrations, and their events. */
#include <limits.h>

#include "tools/node/addon/exports.h"

/* A wait is bounded, so that a run whose caller is gone gets freed. */
#define EVENT_WAIT_MS 1000

static const char *const actions[] = { [MGC_MIGRATE_UP] = "up",
	[MGC_MIGRATE_STATUS] = "status",
	[MGC_MIGRATE_BASELINE] = "baseline",
	[MGC_MIGRATE_DOWN] = "down",
	NULL };

#define STRUCT struct mgc_migration
static const struct field migration_fields[] = {
	{ FIELD("version", TEXT, version) },
	{ FIELD("name", TEXT, name) },
	{ FIELD("sql", TEXT, sql) },
	{ 0 },
};
#undef STRUCT

static const struct field migration_item = { .type = FIELD_OBJECT, .inner = migration_fields };

#define STRUCT struct mgc_migrate_options
static const struct field option_fields[] = {
	{ FIELD("action", CHOICE, action), .choices = actions },
	{ FIELD("directory", TEXT, directory) },
	{ LIST("migrations", &migration_item, migrations, migration_count) },
	{ LIST("tenants", &text_item, tenants, tenant_count) },
	{ LIST("placeholders", &text_item, placeholders, placeholder_count) },
	{ LIST("acceptChanged", &text_item, accept_changed, accept_changed_count) },
	{ FIELD("to", TEXT, to) },
	{ FIELD("from", TEXT, from) },
	{ FIELD("timeoutMs", POSITIVE, timeout_ms) },
	{ FIELD("jobs", POSITIVE, jobs) },
	{ FIELD("canary", POSITIVE, canary) },
	{ FIELD("maxFailures", POSITIVE, max_failures) },
	{ FIELD("dryRun", FLAG, dry_run) },
	{ FIELD("allowOutOfOrder", FLAG, allow_out_of_order) },
	{ FIELD("allowMissing", FLAG, allow_missing) },
	{ 0 },
};

static void
cancel_run(void *run)
{
	mgc_migrate_cancel(run);
}

static void
free_run(void *run)
{
	mgc_migrate_free(run);
}

static const struct box_kind run_kind = { .stop = cancel_run, .free = free_run, .blocks = true };

static void
start_work(struct job *job)
{
	job->made = mgc_migrate_start(job->box->pointer, job->input, &job->outcome);
}

static void
check_work(struct job *job)
{
	mgc_migrate_check(job->input, &job->outcome);
}

static void
next_work(struct job *job)
{
	job->made = (void *)mgc_migrate_next(job->box->pointer, EVENT_WAIT_MS);
}

/* The run owns the session, so its box frees nothing. */
static napi_value
lend_session(napi_env env, struct box *run, const struct mgc_migrate_event *event)
{
	static const struct box_kind borrowed;
	napi_value session = box_wrap(env, &borrowed, event->session, run);
	struct box *box = session != NULL ? box_of(env, session) : NULL;

	/* Any call can fail in a worker thread that is being terminated. */
	if (box == NULL)
		return NULL;
	box->detail = event;
	return session;
}

static napi_value
list_backfills(napi_env env, struct mgc_migrate *run)
{
	struct mgc_backfill all[MGC_MAX_JOBS];
	size_t count = mgc_migrate_backfills(run, all, MGC_MAX_JOBS);
	napi_value list = NULL;

	napi_create_array(env, &list);
	for (size_t i = 0; i < count; i++) {
		napi_value item = js_object(env);

		js_set(env, item, "tenant", js_text(env, all[i].tenant));
		js_set(env, item, "file", js_text(env, all[i].file));
		js_set(env, item, "rows", js_number(env, (double)all[i].rows));
		js_set(env, item, "share", js_number(env, all[i].share));
		napi_set_element(env, list, (uint32_t)i, item);
	}
	return list;
}

static napi_value
next_value(napi_env env, struct job *job)
{
	static const char *const kinds[] = { [MGC_MIGRATE_TENANT] = "tenant",
		[MGC_MIGRATE_CALL] = "call",
		[MGC_MIGRATE_DONE] = "done" };
	const struct mgc_migrate_event *event = job->made;
	napi_value out = js_object(env);

	js_set(env, out, "kind", js_text(env, event != NULL ? kinds[event->kind] : "none"));
	js_set(env, out, "total", js_number(env, (double)mgc_migrate_total(job->box->pointer)));
	js_set(env, out, "backfills", list_backfills(env, job->box->pointer));
	if (event == NULL)
		return out;
	js_set(env, out, "first", js_bigint(env, event->first));
	js_set(env, out, "last", js_bigint(env, event->last));
	js_set(env, out, "finished", js_number(env, (double)event->finished));
	js_set(env, out, "failed", js_number(env, (double)event->failed));
	js_set(env, out, "tenant", js_text(env, event->tenant));
	js_set(env, out, "json", js_text(env, event->json));
	js_set(env, out, "index", js_number(env, (double)event->index));
	js_set(env, out, "timeoutMs", js_number(env, (double)event->timeout_ms));
	if (event->kind == MGC_MIGRATE_CALL)
		js_set(env, out, "session", lend_session(env, job->box, event));
	if (event->kind == MGC_MIGRATE_DONE)
		js_set(env, out, "outcome", js_outcome(env, event->outcome));
	return out;
}

/* (session, failure). It cannot be refused, or the run would never end. */
static napi_value
migrate_resume(napi_env env, napi_callback_info info)
{
	struct js_arguments args = js_arguments(env, info);
	struct box *session = box_of(env, args.at[0]);
	char failure[MGC_MESSAGE_SIZE];
	bool failed =
	    napi_get_value_string_utf8(env, args.at[1], failure, sizeof failure, NULL) == napi_ok;

	if (session != NULL)
		mgc_migrate_resume(
		    session->parent->pointer, session->detail, failed ? failure : NULL);
	return box_give_up(env, info);
}

static napi_value
migrate_cancel(napi_env env, struct method_call *call)
{
	mgc_migrate_cancel(call->box->pointer);
	return js_null(env);
}

struct new_file {
	const char *texts[2]; /* the directory, and the name */
	char path[PATH_MAX];
};

static void
new_work(struct job *job)
{
	struct new_file *file = job->input;

	mgc_migrate_new(
	    file->texts[0], file->texts[1], file->path, sizeof file->path, &job->outcome);
}

static napi_value
new_value(napi_env env, struct job *job)
{
	return js_text(env, ((struct new_file *)job->input)->path);
}

const struct export migrate_exports[] = {
	{ "migrateStart",
	    .job = { .work = start_work,
		.makes = &run_kind,
		.fields = option_fields,
		.input_size = sizeof(struct mgc_migrate_options) } },
	{ "migrateCheck",
	    .job = { .work = check_work,
		.alone = true,
		.fields = option_fields,
		.input_size = sizeof(struct mgc_migrate_options) } },
	{ "migrateNext", .job = { .work = next_work, .value = next_value, .value_only = true } },
	{ "migrateResume", .function = migrate_resume },
	{ "migrateCancel", .method = migrate_cancel },
	{ "migrateNew",
	    .job = { .work = new_work,
		.value = new_value,
		.alone = true,
		.texts = { "directory", "name" },
		.input_size = sizeof(struct new_file) } },
	{ 0 },
};
