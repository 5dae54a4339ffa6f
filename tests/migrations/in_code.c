/* in-code TARGET MODE SQL...: migrates every tenant with a list given in code, and prints the
 * report. Version 1 is SQL text. Version 2 is a callback that runs each SQL argument in turn.
 *   up      the callback fails at its first failed query
 *   dry     the same, as a dry run
 *   ignore  it goes on after a failed query, and claims success
 *   first   only version 1 is applied
 *   batch   it is a backfill of the table t, whose queries get the range as their two parameters;
 *           its progress goes to standard error
 *   cancel  the run is cancelled before the callback answers
 *   free    the run is freed while the callback is open, and nothing is printed */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/libmg/mg.h"

struct script {
	const char *mode;
	char **statements;
	struct mgc_migrate *run;
	struct mgc_outcome failure;
};

static bool
in_mode(const struct script *script, const char *mode)
{
	return strcmp(script->mode, mode) == 0;
}

static const char *
handle(void *arg, const struct mgc_migrate_event *event)
{
	struct script *script = arg;
	const struct mgc_value range[] = { { MGC_INTEGER, .integer = event->first },
		{ MGC_INTEGER, .integer = event->last } };
	struct mgc_backfill backfill;

	if (mgc_migrate_backfills(script->run, &backfill, 1) == 1)
		fprintf(stderr, "%s, %s: %lld rows, %.0f%%\n", backfill.tenant, backfill.file,
		    (long long)backfill.rows, 100 * backfill.share);
	for (char **sql = script->statements; event->kind == MGC_MIGRATE_CALL && *sql != NULL;
	     sql++) {
		struct mgc_query *query = mgc_query_new(event->session,
		    &(struct mgc_request){ .statement = { .sql = *sql,
					       .params = range,
					       .param_count = in_mode(script, "batch") ? 2 : 0 },
			.timeout_ms = event->timeout_ms });

		script->failure = mgc_query_run(query)->outcome;
		mgc_query_free(query);
		if (script->failure.kind != MGC_OK && !in_mode(script, "ignore"))
			return script->failure.message;
	}
	if (in_mode(script, "cancel"))
		mgc_migrate_cancel(script->run);
	return NULL;
}

int
main(int argc, char **argv)
{
	struct mgc_migration list[] = { { "2", "in code", NULL },
		{ "1", "as text",
		    "CREATE TABLE parent(id INTEGER PRIMARY KEY); INSERT INTO parent VALUES (1);"
		    "CREATE TABLE child(id REFERENCES parent ON DELETE CASCADE);"
		    "INSERT INTO child VALUES (1)" } };
	struct mgc_migrate_options options = { .migrations = list,
		.migration_count = 2,
		.tenants = (const char *const[]){ "*" },
		.tenant_count = 1 };
	const struct mgc_migrate_event *event;
	struct mgc_outcome outcome;
	struct script script;
	struct mgc_db *db;

	if (argc < 3)
		return 2;
	script = (struct script){ .mode = argv[2], .statements = argv + 3 };
	options.dry_run = in_mode(&script, "dry");
	options.to = in_mode(&script, "first") ? "1" : NULL;
	list[0].sql = in_mode(&script, "batch") ? MGC_BATCH "t" : NULL;
	if ((db = mgc_open(argv[1], NULL, &outcome)) == NULL ||
	    (script.run = mgc_migrate_start(db, &options, &outcome)) == NULL) {
		fprintf(stderr, "%s\n", outcome.message);
	} else if (in_mode(&script, "free")) {
		handle(&script, mgc_migrate_next(script.run, -1));
	} else {
		event = mgc_migrate_wait(script.run, handle, &script);
		outcome = *event->outcome;
		puts(event->json != NULL ? event->json : outcome.message);
	}
	mgc_migrate_free(script.run);
	mgc_free(db);
	return outcome.kind != MGC_OK;
}
