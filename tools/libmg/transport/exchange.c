#include "tools/libmg/transport/exchange.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "tools/libmg/clock.h"
#include "tools/libmg/outcome.h"
#include "tools/libmg/transport/transfer.h"

#define CONNECT_TIMEOUT_MS 10000L
#define READ_SIZE (96L << 10)

/* What libcurl borrows for the length of one try. */
struct attempt {
	struct exchange *exchange;
	struct server *server;
	struct connection *connection;
	struct mg_buffer url;
	struct curl_slist headers[EXCHANGE_MAX_HEADERS + 2];
	size_t header_count;
	bool added; /* to the multi handle */
	bool kept_only; /* it may use the kept connection and no other */
	bool repeat_refused;
	char problem[CURL_ERROR_SIZE];
};

struct early_send {
	struct attempt attempt;
	struct mgc_outcome failure;
};

#define SET(option, value) (libcurl.easy_setopt(easy, CURLOPT_##option, value) == CURLE_OK)

/* An event loop has no time for a name lookup or a TLS handshake, which libcurl would begin if it
 * found the kept connection dead. */
static bool
may_connect(struct attempt *attempt)
{
	attempt->repeat_refused = attempt->kept_only && attempt->exchange->sent;
	return !attempt->kept_only;
}

static int
before_lookup(void *resolver, void *reserved, void *attempt)
{
	(void)resolver, (void)reserved;
	return !may_connect(attempt);
}

/* libcurl's own sockets would pass to every program that the host runs. */
static curl_socket_t
open_socket(void *attempt, curlsocktype purpose, struct curl_sockaddr *address)
{
	(void)purpose;
	return may_connect(attempt)
	    ? socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol)
	    : CURL_SOCKET_BAD;
}

/* Called when connected, before a request is written. If a kept connection dies without a reply,
 * libcurl sends the request again by itself, and that is safe only for a plain GET. */
static int
before_request(void *arg, char *address, char *own_address, int port, int own_port)
{
	struct attempt *attempt = arg;
	struct exchange *x = attempt->exchange;

	(void)address, (void)own_address, (void)port, (void)own_port;
	attempt->repeat_refused = x->sent && strcmp(x->method, "GET") != 0;
	if (attempt->repeat_refused)
		return CURL_PREREQFUNC_ABORT;
	x->sent = true;
	x->deadline_ns = deadline_min(x->deadline_ns, deadline_after(x->answer_ms));
	return CURL_PREREQFUNC_OK;
}

static void
add_header(struct attempt *attempt, const char *line)
{
	struct curl_slist *node = &attempt->headers[attempt->header_count];

	if (line == NULL)
		return;
	*node = (struct curl_slist){ .data = (char *)line };
	if (attempt->header_count++ > 0)
		node[-1].next = node;
}

static bool
set_route(const struct server *server, CURL *easy)
{
	if (server->local)
		return SET(UNIX_SOCKET_PATH, server->embedded.address.sun_path) && SET(PROXY, "");
	if (server->ca_file.data != NULL &&
	    !(SET(CAINFO, server->ca_file.data) && SET(CAPATH, NULL)))
		return false;
	return SET(TCP_KEEPALIVE, 1L) && SET(SUPPRESS_CONNECT_HEADERS, 1L) &&
	    SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
}

static bool
set_body(struct attempt *attempt, CURL *easy)
{
	struct exchange *x = attempt->exchange;

	if (x->transfer == MGC_UPLOAD) {
		x->total = transfer_size(x->fd);
		add_header(attempt, "Content-Type: application/octet-stream");
		return SET(UPLOAD, 1L) && SET(INFILESIZE_LARGE, (curl_off_t)x->total) &&
		    SET(READFUNCTION, transfer_send) && SET(READDATA, x);
	}
	if (x->json == NULL && strcmp(x->method, "POST") != 0)
		return SET(NOBODY, (long)(strcmp(x->method, "HEAD") == 0));
	add_header(attempt, "Content-Type: application/json");
	return SET(POSTFIELDSIZE_LARGE, (curl_off_t)x->json_length) &&
	    SET(POSTFIELDS, x->json != NULL ? x->json : "");
}

/* Redirects are not followed, which is libcurl's default. */
static bool
prepare(struct attempt *attempt)
{
	struct exchange *x = attempt->exchange;
	CURL *easy = attempt->connection->easy;

	add_header(attempt, attempt->server->authorization.data);
	for (size_t i = 0; i < EXCHANGE_MAX_HEADERS; i++)
		add_header(attempt, x->headers[i]);
	return mg_buffer_printf(
		   &attempt->url, "%s%s%s", attempt->server->url.data, x->prefix, x->path) &&
	    set_route(attempt->server, easy) && set_body(attempt, easy) &&
	    SET(URL, attempt->url.data) && SET(PATH_AS_IS, 1L) && SET(CUSTOMREQUEST, x->method) &&
	    SET(HTTPHEADER, attempt->header_count > 0 ? attempt->headers : NULL) &&
	    SET(NOSIGNAL, 1L) && SET(CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS) &&
	    SET(BUFFERSIZE, READ_SIZE) && SET(ERRORBUFFER, attempt->problem) &&
	    SET(OPENSOCKETFUNCTION, open_socket) && SET(OPENSOCKETDATA, attempt) &&
	    SET(PREREQFUNCTION, before_request) && SET(PREREQDATA, attempt) &&
	    SET(HEADERFUNCTION, transfer_header) && SET(HEADERDATA, x) &&
	    SET(WRITEFUNCTION, transfer_receive) && SET(WRITEDATA, x);
}

static CURLcode
drive(struct exchange *x, CURLM *multi)
{
	struct curl_waitfd wake = { .fd = x->wake_fd != NULL ? *x->wake_fd : -1,
		.events = CURL_WAIT_POLLIN };
	const CURLMsg *message;
	int running, queued;

	while (libcurl.multi_perform(multi, &running) == CURLM_OK) {
		int wait_ms = (int)timeout_min(TICK_MS, deadline_remaining_ms(x->deadline_ns));

		if (running == 0 && (message = libcurl.multi_info_read(multi, &queued)) != NULL)
			return message->data.result;
		if (!transfer_may_go_on(x))
			return CURLE_ABORTED_BY_CALLBACK;
		if (libcurl.multi_poll(multi, &wake, x->wake_fd != NULL, wait_ms, NULL) != CURLM_OK)
			break;
	}
	return CURLE_OUT_OF_MEMORY;
}

/* libcurl's detailed message may quote the server's bytes, so it is used only if nothing was sent.
 */
static void
explain(const struct attempt *attempt, CURLcode code)
{
	struct exchange *x = attempt->exchange;
	const char *cause = libcurl.easy_strerror(code);

	x->end = EXCHANGE_BROKEN;
	if (!x->sent)
		outcome_fail(x->outcome, MGC_TRANSPORT, "CONNECTION_FAILED",
		    "could not connect: %s", *attempt->problem != '\0' ? attempt->problem : cause);
	else
		outcome_fail(x->outcome, MGC_TRANSPORT, "CONNECTION_LOST",
		    "the connection broke: %s",
		    attempt->repeat_refused ? libcurl.easy_strerror(CURLE_GOT_NOTHING) : cause);
}

/* The connection may be NULL, for lack of memory. */
static void
attempt_open(struct attempt *attempt, struct exchange *x, struct server *server,
    struct connection *connection)
{
	*attempt = (struct attempt){ .exchange = x, .server = server, .connection = connection };
	x->end = EXCHANGE_COMPLETE;
	attempt->added = connection != NULL && prepare(attempt) &&
	    libcurl.multi_add_handle(connection->multi, connection->easy) == CURLM_OK;
}

static void
attempt_close(struct attempt *attempt, bool completed)
{
	struct connection *connection = attempt->connection;

	mg_buffer_free(&attempt->url);
	if (connection == NULL)
		return;
	if (!completed ||
	    libcurl.easy_getinfo(connection->easy, CURLINFO_ACTIVESOCKET, &connection->socket) !=
		CURLE_OK)
		connection->socket = CURL_SOCKET_BAD;
	if (attempt->added)
		libcurl.multi_remove_handle(connection->multi, connection->easy);
	libcurl.easy_reset(connection->easy);
	server_give_back(attempt->server, connection);
}

static CURLcode
attempt_finish(struct attempt *attempt)
{
	struct exchange *x = attempt->exchange;
	CURLcode code = attempt->added ? drive(x, attempt->connection->multi) : CURLE_OUT_OF_MEMORY;

	attempt_close(attempt, code == CURLE_OK);
	if (code != CURLE_OK && x->end == EXCHANGE_COMPLETE)
		explain(attempt, code);
	return code;
}

static bool
is_running(const struct attempt *attempt)
{
	int running = 0;

	if (attempt->added)
		libcurl.multi_perform(attempt->connection->multi, &running);
	return running > 0;
}

static bool
forbid_new_connection(struct attempt *attempt)
{
	CURL *easy = attempt->connection->easy;

	attempt->kept_only = true;
	return SET(RESOLVER_START_FUNCTION, before_lookup) && SET(RESOLVER_START_DATA, attempt);
}

int
exchange_begin(struct exchange *x, struct server *server)
{
	struct connection *connection = server_take(server);
	struct early_send *head;
	bool running;

	if (connection == NULL)
		return -1;
	if (connection->socket == CURL_SOCKET_BAD ||
	    (head = x->early_send = malloc(sizeof *head)) == NULL) {
		server_give_back(server, connection);
		return -1;
	}
	outcome_clear(x->outcome = &head->failure);
	attempt_open(&head->attempt, x, server, connection);
	running = forbid_new_connection(&head->attempt) && is_running(&head->attempt);
	if (x->sent)
		return running ? connection->socket : -1;
	attempt_close(&head->attempt, false);
	x->outcome = NULL;
	x->early_send = NULL;
	free(head);
	return -1;
}

bool
exchange_ready(struct exchange *x)
{
	return !is_running(&x->early_send->attempt);
}

static CURLcode
try_once(struct exchange *x, struct server *server)
{
	struct early_send *head = x->early_send;
	struct attempt attempt;
	CURLcode code;

	if (head == NULL) {
		attempt_open(&attempt, x, server, server_take(server));
		return attempt_finish(&attempt);
	}
	*x->outcome = head->failure;
	x->early_send = NULL;
	code = attempt_finish(&head->attempt);
	free(head);
	return code;
}

bool
exchange_run(struct exchange *x, struct server *server, struct mgc_outcome *outcome)
{
	int64_t patience_ns = deadline_after(EMBEDDED_PATIENCE_MS);
	struct mgc_outcome failure;

	outcome_clear(&failure);
	x->outcome = &failure;
	x->total = -1;
	while (try_once(x, server) == CURLE_COULDNT_CONNECT && server->local && !x->no_revive &&
	    (!x->sent || strcmp(x->method, "GET") == 0))
		if (deadline_passed(patience_ns) || !transfer_may_go_on(x) ||
		    !embedded_revive(&server->embedded, &failure))
			break;
	x->outcome = NULL;
	outcome->http_status = x->status;
	return x->end == EXCHANGE_COMPLETE ||
	    outcome_fail(outcome, failure.kind, failure.code, "%s", failure.message);
}

void
exchange_free(struct exchange *x)
{
	mg_buffer_free(&x->fields);
	mg_buffer_free(&x->body);
}
