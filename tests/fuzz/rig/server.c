#include <signal.h>
#include <sodium.h>
#include <sqlite3.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "protocol/sqlite/vfs.h"
#include "protocol/system/datadir.h"
#include "supervisor/base/claim.h"
#include "supervisor/engine/commit/turn.h"
#include "supervisor/engine/query/scheduler.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/front/json/options.h"
#include "supervisor/net/listener.h"
#include "supervisor/process/shm_table.h"
#include "supervisor/server.h"
#include "tests/fuzz/rig/rig.h"

#define PATIENCE_MS 30000
#define DATABASE MG_DIR_TENANTS "/" MG_DEFAULT_TENANT "/" MG_FILE_DATABASE
#define END_OF_HEAD "\r\n\r\n"

struct rig rig;
static struct event watchdog;

EVENT_CALLBACK(on_stuck, arg)
{
	(void)arg;
	fuzz_fail(__FILE__, __LINE__, "the server goes on");
}

static void
remove_shared_memory(void)
{
	shm_table_close(rig.server.engine.table);
}

static void
create_writer(void)
{
	static const char body[] = "{\"tenant\": \"default\", \"role\": \"write\"}";
	struct answer answer;
	size_t scheme = strlen(strcpy(rig.writer, "Bearer "));

	rig_send(&answer, "POST /admin/tokens HTTP/1.1\r\n", body, strlen(body));
	rig_receive(&answer);
	answer_take(&answer, "token", rig.writer + scheme, sizeof rig.writer - scheme);
}

/* mgd syncs the WAL itself, and puppets make none. Beside an empty database it shows a loss. */
static void
create_wal(void)
{
	static const struct mg_wal_index header[2] = { { .ready = 1 }, { .ready = 1 } };
	sqlite3 *db;

	sqlite3_open(DATABASE, &db);
	sqlite3_exec(db, "PRAGMA journal_mode = WAL", NULL, NULL, NULL);
	sqlite3_close(db);
	fuzz_write_file(DATABASE "-wal", "", 0);
	fuzz_write_file(DATABASE "-shm", header, sizeof header);
}

void
rig_open(void)
{
	struct server *server = &rig.server;
	struct mg_error error;
	struct claim claim;

	if (server->engine.base != NULL)
		return;
	fuzz_enter_scratch();
	signal(SIGPIPE, SIG_IGN);
	request_parse_init();
	mg_vfs_register();
	REQUIRE(sodium_init() != -1 && claim_open(&claim, "data", true, &error));
	server->sources.data_fd = claim.data_fd;
	server->sources.command_line =
	    json_pack("{ssss}", "min_free_space", "0", "cursor_ttl", "24h");
	REQUIRE(config_load(&server->sources, &server->config, &error));
	REQUIRE(claim_take(&claim, "data", false, &error) == CLAIM_HELD);
	REQUIRE(server_open(server, NULL, claim.workers_fd, &error));
	atexit(remove_shared_memory);
	server->engine.lifecycle = LIFECYCLE_OPEN;
	http_serve(server->http);
	evtimer_assign(&watchdog, server->engine.base, on_stuck, NULL);
	create_writer();
	create_wal();
}

void
rig_settle(void)
{
	event_base_loop(rig.server.engine.base, EVLOOP_NONBLOCK);
}

void
rig_wait(void)
{
	event_base_loop(rig.server.engine.base, EVLOOP_ONCE);
}

void
rig_rest(void)
{
	struct server *server = &rig.server;
	struct tenant *tenant = tenant_find(&server->engine, MG_DEFAULT_TENANT);

	sessions_close(server->engine.sessions, NULL, NULL, MG_REASON_SESSION_CLOSED);
	rig_settle();
	while (queries_counts(server->engine.queries)->live > 0 || server->service.unanswered > 0)
		rig_wait();
	rig_settle();
	REQUIRE(turn_holder(tenant) == NULL && TAILQ_EMPTY(queries_all(tenant->queries)));
	REQUIRE(queries_counts(tenant->queries)->running == 0 &&
	    queries_counts(tenant->queries)->queued == 0);
	REQUIRE(tenant->holds.prepared_bytes == 0);
	rig.heard = (struct heard){ 0 };
	event_del(&watchdog);
}

EVENT_CALLBACK(on_answer, arg)
{
	struct answer *answer = arg;
	char bytes[4096];
	ssize_t got = read(answer->socket, bytes, sizeof bytes);

	if (got > 0) {
		mg_buffer_add(&answer->head, bytes, (size_t)got);
		return;
	}
	answer->complete = true;
	event_del(&answer->readable);
	close(answer->socket);
}

void
rig_send(struct answer *answer, const char *head, const char *body, size_t length)
{
	static const struct sockaddr_un address = { AF_UNIX, MG_FILE_SOCKET };
	struct mg_buffer request = { 0 };
	size_t line = strcspn(head, "\n") + 1;

	/* First, so that a blank line in the head cannot put them in the body. */
	mg_buffer_add(&request, head, line);
	mg_buffer_printf(
	    &request, "Connection: close\r\nContent-Length: %zu\r\n%s\r\n", length, head + line);
	mg_buffer_add(&request, body, length);
	*answer = (struct answer){ .socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) };
	REQUIRE(connect(answer->socket, (const struct sockaddr *)&address, sizeof address) == 0);
	REQUIRE(write(answer->socket, request.data, request.length) == (ssize_t)request.length);
	mg_buffer_free(&request);
	event_assign(&answer->readable, rig.server.engine.base, answer->socket,
	    EV_READ | EV_PERSIST, on_answer, answer);
	event_add(&answer->readable, NULL);
	timer_after_ms(&watchdog, PATIENCE_MS);
}

static void
check_error(const struct answer *answer)
{
	static const char header[] = "\r\n" MG_HEADER_QUERY_ID ": ";
	const char *found = strstr(answer->head.data, header);
	struct mg_id_text id = { "" };
	struct report report;

	if (found == NULL || answer->status < 400 || answer->body.length == 0)
		return;
	if (strstr(answer->body.data, "{\"message\":") == answer->body.data) /* Hrana's */
		return;
	memcpy(id.text, found + strlen(header), sizeof id.text - 1);
	if (control_read(&answer->body, MG_BODY_ERROR, id.text, &report) ||
	    control_read(&answer->body, MG_BODY_CANCEL, id.text, &report))
		return;
	fprintf(stderr, "%s\n", answer->body.data);
	fuzz_fail(__FILE__, __LINE__, "libmg accepts the error");
}

void
rig_receive(struct answer *answer)
{
	char *end;

	while (!answer->complete)
		rig_wait();
	if (answer->head.length == 0)
		return;
	REQUIRE((end = strstr(answer->head.data, END_OF_HEAD)) != NULL);
	*end = '\0';
	end += strlen(END_OF_HEAD);
	mg_buffer_add(&answer->body, end, answer->head.length - (size_t)(end - answer->head.data));
	answer->status = (int)strtol(answer->head.data + strlen("HTTP/1.1 "), NULL, 10);
	check_error(answer);
}

void
rig_call(struct answer *answer, const char *method_and_path, const char *body)
{
	char head[512];

	snprintf(
	    head, sizeof head, "%s HTTP/1.1\r\nAuthorization: %s\r\n", method_and_path, rig.writer);
	rig_send(answer, head, body, strlen(body));
	rig_receive(answer);
}

void
answer_take(struct answer *answer, const char *key, char *out, size_t size)
{
	json_t *body = control_parse(&answer->body);
	const char *text = json_string_value(json_object_get(body, key));

	REQUIRE(text != NULL && strlen(text) < size);
	memcpy(out, text, strlen(text) + 1);
	json_decref(body);
	answer_free(answer);
}

void
answer_free(struct answer *answer)
{
	mg_buffer_free(&answer->head);
	mg_buffer_free(&answer->body);
}
