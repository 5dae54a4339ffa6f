/* admit DATA SETTINGS REQUEST...: opens a server with real workers, never serves HTTP, and hands
 * each request to admit(). SETTINGS and each REQUEST are JSON objects. For each request it prints
 * a line: how it ended, its effective timeout in milliseconds, and its result if it has one.
 * A request with a "job" starts that administrative job instead. */
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>

#include "protocol/sqlite/vfs.h"
#include "supervisor/base/claim.h"
#include "supervisor/server.h"
#include "supervisor/service/admission.h"
#include "supervisor/service/drain.h"
#include "supervisor/service/tenants/jobs.h"

static struct server server;
static bool ended;

static void
await_end(void)
{
	while (!ended)
		event_base_loop(server.engine.base, EVLOOP_ONCE);
	ended = false;
}

static void
print_end(void *arg, struct query_result *result)
{
	static const char *const causes[] = { [MG_DRAINING] = "draining",
		[MG_UNAUTHENTICATED] = "unauthenticated",
		[MG_FORBIDDEN] = "forbidden",
		[MG_NOT_FOUND] = "not-found" };
	const struct query_spec *spec = arg;
	enum mg_code code = result->envelope.status.code;

	if (result->cause != MG_OK)
		puts(causes[result->cause]);
	else if (code != MG_OK)
		printf("%s %" PRId64 "\n", mg_codes[code].name, spec->timeout_ms);
	else
		printf("OK %" PRId64 " %.*s\n", spec->timeout_ms, (int)result->size, result->bytes);
	ended = true;
}

static void
print_job_end(struct admin_job *job)
{
	puts(job->error.code == MG_OK ? tenant_state_name(job->tenant) : job->error.message);
	ended = true;
}

/* Suspends, resumes or checks the default tenant, and prints its state or why not. */
static void
administer(json_t *request)
{
	struct principal caller = { .name = "me" };
	struct tenant *tenant = admit_tenant(&server.engine, &caller, NULL);
	int writer = 0, own = 0, revoked = 0;
	struct admin_job *job;
	const char *name;

	if (json_unpack(request, "{ss s?b s?b s?b !}", "job", &name, "writer", &writer, "own", &own,
		"revoked", &revoked) != 0)
		errx(2, "bad request");
	caller.role = writer ? ROLE_WRITE : ROLE_ADMIN;
	if (own)
		caller.tenant = tenant->id;
	if (revoked)
		caller.credential = mg_id_random();
	job = admin_job_new(&server.admin, &caller, tenant, print_job_end, NULL);
	if (strcmp(name, "check") == 0)
		admin_check(job);
	else
		admin_suspend(job, strcmp(name, "suspend") == 0);
	await_end();
}

static void
run(json_t *request)
{
	struct principal caller = { .owner = { "me" }, .role = ROLE_WRITE }, other = caller;
	struct scope scope = { &server.engine, server.service.auth, &caller,
		admit_tenant(&server.engine, &caller, NULL), false };
	struct query_spec spec = { .id = mg_id_random(),
		.job = { .max_rows = INT64_MAX, .max_bytes = INT64_MAX },
		.done = print_end,
		.arg = &spec };
	int reader = 0, migrate = 0, revoked = 0, foreign = 0, borrow = 0, drain = 0;
	struct terms terms = { 0 };
	struct mg_error error;
	const char *sql;

	if (json_unpack(request, "{ss s?F s?I s?I s?b s?b s?b s?b s?b s?b !}", "sql", &sql,
		"timeout_ms", &terms.timeout_ms, "max_timeout_ms", &caller.max_timeout_ms,
		"max_output_rows", &caller.max_output_rows, "reader", &reader, "migrate", &migrate,
		"revoked", &revoked, "foreign", &foreign, "borrow", &borrow, "drain", &drain) != 0)
		errx(2, "bad request");
	caller.role = reader ? ROLE_READ : ROLE_WRITE;
	spec.job.op = migrate ? MG_OP_MIGRATE : MG_OP_SQL;
	if (revoked)
		caller.credential = mg_id_random();
	if (foreign)
		caller.tenant = mg_id_random();
	if (borrow) {
		struct scope theirs = scope;

		other.owner = mg_id_random();
		theirs.caller = &other;
		spec.session = admit_new_session(&theirs, &error);
	}
	if (drain)
		drain_begin(server.service.drain, 0, NULL);
	mg_items_add_text(&spec.payload.items, MG_ITEM_SQL, sql, strlen(sql));
	if (!payload_seal(&spec.payload, &error))
		errx(1, "%s", error.message);
	admit(&scope, &terms, &spec);
	await_end();
}

int
main(int argc, char **argv)
{
	struct mg_error error = { 0 };
	struct claim claim;

	signal(SIGPIPE, SIG_IGN);
	if (argc < 3 || sodium_init() == -1 || mg_vfs_register() != SQLITE_OK ||
	    !claim_open(&claim, argv[1], true, &error))
		errx(2, "could not start: %s", error.message);
	server.sources.data_fd = claim.data_fd;
	server.sources.command_line = json_loads(argv[2], 0, NULL);
	server.service.embedded = true;
	if (!config_load(&server.sources, &server.config, &error) ||
	    claim_take(&claim, argv[1], false, &error) != CLAIM_HELD ||
	    !server_open(&server, NULL, claim.workers_fd, &error))
		errx(1, "%s", error.message);
	server.engine.lifecycle = LIFECYCLE_OPEN;
	for (int i = 3; i < argc; i++) {
		json_auto_t *request = json_loads(argv[i], 0, NULL);

		(json_object_get(request, "job") != NULL ? administer : run)(request);
	}
	server_close(&server);
	return 0;
}
