/* A request from its headers to its handler: size, credential, route, tenant, body. */
#include "supervisor/net/exchange.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

#include "protocol/api/json.h"
#include "protocol/text/units.h"
#include "supervisor/base/recycle.h"
#include "supervisor/net/authorization.h"
#include "supervisor/net/inputs.h"

/* A refused body up to this size is read and dropped, which keeps the connection usable. */
#define SMALL_BODY 65536
#define MAX_DROPPED (INT64_C(64) << 20) /* of a refused body that can only be read to its end */
#define UPLOAD_PART ((size_t)1 << 20)
/* It is parsed on the loop, which only the server's admin may hold up for so long. */
#define MAX_SMALL_JSON (1 << 20)
#define MAX_TENANTS_SMALL_JSON (64 << 10)
#define FREE_PARTS 2 /* of a body, before each waits for its turn */

void
exchange_suspend(struct exchange *exchange)
{
	if (!exchange->suspended)
		MHD_suspend_connection(exchange->connection->mhd);
	exchange->suspended = true;
}

void
exchange_resume(struct exchange *exchange)
{
	unpark(exchange);
	if (exchange->connection->mhd == NULL)
		listener_wake(exchange->connection->listener);
	if (!exchange->suspended || exchange->awaits_memory || exchange->waiter.account != NULL)
		return;
	exchange->suspended = false;
	MHD_resume_connection(exchange->connection->mhd);
	listener_wake(exchange->connection->listener);
}

void
exchange_hung_up(struct exchange *exchange)
{
	struct request *request = &exchange->request;
	void (*on_hangup)(void *) = request->on_hangup;

	request->on_hangup = NULL;
	if (on_hangup != NULL)
		on_hangup(request->arg);
}

struct scope
request_scope(const struct request *request)
{
	return (struct scope){ request->service->engine, request->service->auth, &request->caller,
		request->tenant, request->tenant_in_path };
}

static const char *
look_up(struct request *request, enum MHD_ValueKind kind, const char *name)
{
	struct MHD_Connection *mhd = exchange_of(request)->connection->mhd;

	return mhd != NULL ? MHD_lookup_connection_value(mhd, kind, name) : NULL;
}

const char *
request_header(struct request *request, const char *name)
{
	return look_up(request, MHD_HEADER_KIND, name);
}

const char *
request_argument(struct request *request, const char *name)
{
	return look_up(request, MHD_GET_ARGUMENT_KIND, name);
}

bool
request_flag(struct request *request, const char *name, bool *out)
{
	const char *value = request_argument(request, name);

	*out = value != NULL && (strcmp(value, "true") == 0 || strcmp(value, "1") == 0);
	if (*out || value == NULL || strcmp(value, "false") == 0 || strcmp(value, "0") == 0)
		return true;
	reply_problem(request, MHD_HTTP_BAD_REQUEST, "\"%s\" must be true or false", name);
	return false;
}

struct mg_buffer
request_take_body(struct request *request)
{
	struct mg_buffer body = request->body;

	request->body = (struct mg_buffer){ 0 };
	exchange_of(request)->body_bytes = 0;
	costs_recount(exchange_of(request)->connection);
	return body;
}

json_t *
request_json(struct request *request)
{
	int limit =
	    principal_runs_server(&request->caller) ? MAX_SMALL_JSON : MAX_TENANTS_SMALL_JSON;
	struct mg_error error;
	json_t *body;

	if (request->body.length > (size_t)limit) {
		reply_problem(request, MHD_HTTP_CONTENT_TOO_LARGE, "the body is over %s",
		    mg_size_format(limit).text);
		return NULL;
	}
	if (request->body.length == 0) {
		if ((body = json_object()) == NULL)
			reply_json(request, 0, NULL);
		return body;
	}
	body = mg_json_parse(request->body.data, request->body.length, &error);
	if (json_is_object(body) && inputs_check_body(request, body, &error))
		return body;
	reply_problem(request, MHD_HTTP_BAD_REQUEST, "%s",
	    body != NULL && !json_is_object(body) ? "the body must be a JSON object"
						  : error.message);
	json_decref(body);
	return NULL;
}

static bool
is_upload(const struct exchange *exchange)
{
	return exchange->request.route != NULL && (exchange->request.route->flags & ROUTE_UPLOAD);
}

static int64_t
size_limit(const struct request *request)
{
	return request->tenant != NULL ? request->tenant->settings.max_request_size
				       : request->service->engine->settings->max_request_size;
}

static bool
check_size(struct exchange *exchange, uint64_t size)
{
	int64_t limit = size_limit(&exchange->request);
	char message[128];

	if (is_upload(exchange) || size <= (uint64_t)limit)
		return true;
	snprintf(message, sizeof message,
	    "the request is larger than max_request_size, which is %s; the server's admin can raise it",
	    mg_size_format(limit).text);
	reply_short(&exchange->request, MG_REQUEST_BODY_TOO_LARGE, message);
	return false;
}

static bool
choose_tenant(struct exchange *exchange)
{
	struct request *request = &exchange->request;
	const char *name = exchange->match.tenant;
	struct tenant *tenant = admit_tenant(request->service->engine, &request->caller, name);

	request->tenant_in_path = name != NULL;
	if (tenant != NULL) {
		request->tenant = tenant_ref(tenant);
	} else if (name != NULL || (exchange->request.route->flags & ROUTE_TENANT)) {
		reply_text(request, MHD_HTTP_NOT_FOUND, "no such tenant");
		return false;
	}
	return true;
}

/* The one that pays for a request that has found none. */
static struct tenant *
own_tenant(const struct request *request)
{
	struct tenant *tenant = tenant_find_id(request->service->engine, &request->caller.tenant);

	return tenant != NULL ? tenant_ref(tenant) : NULL;
}

static void
route_request(void *arg, enum auth_verdict verdict)
{
	struct exchange *exchange = arg;
	struct request *request = &exchange->request;
	const struct route *route = exchange->request.route;
	struct mg_error error;

	exchange->step = STEP_CHECKED;
	if (verdict == AUTH_BUSY) {
		reply_header(request, "Retry-After", "1");
		reply_text(request, MHD_HTTP_SERVICE_UNAVAILABLE,
		    "too many passwords are waiting to be checked; try again later");
	} else if (verdict != AUTH_GRANTED) {
		reply_unauthorized(request);
	} else if (route == NULL && exchange->match.allowed[0] != '\0') {
		reply_header(request, "Allow", "%s", exchange->match.allowed);
		reply_text(
		    request, MHD_HTTP_METHOD_NOT_ALLOWED, "this path does not take that method");
	} else if (route == NULL) {
		reply_text(request, MHD_HTTP_NOT_FOUND, "no such route");
	} else if (choose_tenant(exchange)) {
		if (!admit_role(&request->caller, route->access, &error))
			reply_denied(request, &error);
		else
			check_size(exchange, exchange->declared_size);
	}
	if (verdict == AUTH_GRANTED && request->tenant == NULL && exchange->replied)
		request->tenant = own_tenant(request);
	costs_assign(exchange, verdict == AUTH_GRANTED ? &request->caller : NULL);
	if (!exchange->replied)
		costs_reserve_body(
		    exchange, is_upload(exchange) ? 2 * UPLOAD_PART : exchange->declared_size);
	exchange_resume(exchange);
}

static bool
is_public(const struct exchange *exchange)
{
	return exchange->request.route != NULL && exchange->request.route->access == ACCESS_PUBLIC;
}

/* A tenant may have a higher limit than the server's, so who is calling must be known before an
 * oversized body is refused; but a stranger is told of the size first. */
static void
check_headers(struct exchange *exchange)
{
	struct request *request = &exchange->request;
	const char *length = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
	const char *authorization = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
	enum auth_verdict verdict;

	exchange->declared_size = length != NULL ? strtoull(length, NULL, 10) : 0;
	if (is_public(exchange)) {
		exchange->step = STEP_CHECKED;
		return;
	}
	/* A browser adds a password that it remembers to any page's requests, but never a token. */
	if (!authorization_has_token(authorization) && head_is_cross_site(request)) {
		exchange->step = STEP_CHECKED;
		reply_text(request, MHD_HTTP_FORBIDDEN,
		    "a request from a web page of another origin needs a Bearer token");
		return;
	}
	verdict = authorization_verify(request->service->auth, authorization,
	    exchange->connection->listener->local, &request->caller, route_request, exchange);
	if (verdict == AUTH_PENDING)
		exchange_suspend(exchange);
	else if (verdict == AUTH_GRANTED || check_size(exchange, exchange->declared_size))
		route_request(exchange, verdict);
	else
		exchange->step = STEP_CHECKED;
}

static struct exchange *
exchange_new(struct connection *connection, const char *method, const char *url)
{
	struct http *http = connection->listener->http;
	size_t size = strlen(url) + 1;
	struct exchange *exchange = recycle_take_zeroed(sizeof *exchange + size);

	if (exchange == NULL)
		return NULL;
	exchange->request.service = http->service;
	exchange->request.http = http;
	exchange->connection = connection;
	exchange->match =
	    route_find(http->routes, &exchange->request, method, memcpy(exchange->path, url, size));
	connection->exchange = exchange;
	connection_set_idle(connection, true);
	http->service->unanswered++;
	return exchange;
}

static enum MHD_Result
queue_reply(struct exchange *exchange)
{
	struct MHD_Response *response = exchange->response;
	enum MHD_Result result;

	exchange->step = STEP_QUEUED;
	connection_set_idle(exchange->connection, exchange->stream.read == NULL);
	if (response == NULL)
		return MHD_NO;
	exchange->response = NULL;
	exchange->connection->listener->queued_reply = true;
	result = MHD_queue_response(exchange->connection->mhd, exchange->status, response);
	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result
take_part(struct exchange *exchange, const char *data, size_t size)
{
	struct request *request = &exchange->request;

	exchange->received += size;
	connection_set_idle(exchange->connection, true);
	if (exchange->replied || is_public(exchange)) {
		mg_buffer_free(&request->body);
		exchange->dropped += size;
		return exchange->dropped <= MAX_DROPPED ? MHD_YES : MHD_NO;
	}
	if (!check_size(exchange, exchange->received))
		return MHD_YES;
	if (!mg_buffer_add(&request->body, data, size)) {
		reply_json(request, 0, NULL);
	} else if (is_upload(exchange)) {
		if (request->body.length >= UPLOAD_PART)
			upload_flush(exchange);
	} else {
		if (request->body.length > SMALL_JSON)
			outline_extend(&request->outline, &request->body);
		costs_reserve_body(exchange, exchange->received);
	}
	return MHD_YES;
}

static bool
is_brief(const struct exchange *exchange)
{
	return (exchange->request.route->flags & ROUTE_BRIEF) && exchange->received <= SMALL_JSON;
}

static void
handle(struct exchange *exchange)
{
	struct request *request = &exchange->request;
	struct scope scope = request_scope(request);
	struct mg_error error;

	if (exchange->replied) {
		exchange->step = STEP_HANDLING;
		exchange_resume(exchange);
		return;
	}
	if (is_upload(exchange) && (exchange->upload == NULL || request->body.length > 0)) {
		upload_flush(exchange);
		return;
	}
	exchange->step = STEP_HANDLING;
	connection_set_idle(exchange->connection, false);
	if (!is_public(exchange) && !admit_caller(&scope, exchange->request.route->access, &error))
		reply_denied(request, &error);
	else if (!is_public(exchange) && !inputs_check_rest(request, &error))
		reply_problem(request, MHD_HTTP_BAD_REQUEST, "%s", error.message);
	else
		exchange->request.route->handle(request);
	if (!exchange->replied && exchange->connection->hung_up)
		exchange_hung_up(exchange);
	if (!exchange->replied && !(is_brief(exchange) && park(exchange)))
		exchange_suspend(exchange);
}

static void
handle_in_turn(struct loop_waiter *waiter)
{
	handle(CONTAINER_OF(waiter, struct exchange, waiter));
}

/* libmicrohttpd takes a reply only straight after the headers, when it then closes the connection,
 * or after the whole body. */
static enum MHD_Result
after_headers(struct exchange *exchange)
{
	struct request *request = &exchange->request;

	if (!exchange->replied ||
	    (exchange->declared_size <= SMALL_BODY &&
		request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING) == NULL)) {
		exchange->step = STEP_READING;
		return MHD_YES;
	}
	if (!costs_may_go_on(exchange))
		return MHD_YES;
	exchange->connection->linger = true;
	return queue_reply(exchange);
}

/* Where the next request would begin is not known, so none is read. */
static void
refuse_and_close(struct exchange *exchange, const char *flaw)
{
	reply_header(&exchange->request, MHD_HTTP_HEADER_CONNECTION, "close");
	reply_text(&exchange->request, MHD_HTTP_BAD_REQUEST, "%s", flaw);
	exchange->step = STEP_CHECKED;
	exchange->declared_size = UINT64_MAX;
}

enum MHD_Result
exchange_step(void *listener, struct MHD_Connection *mhd, const char *url, const char *method,
    const char *version, const char *data, size_t *size, void **state)
{
	struct exchange *exchange = *state;
	size_t taken = *size;

	(void)listener;
	if (exchange == NULL) {
		struct connection *connection = connection_of(mhd);
		const char *flaw;

		if (connection == NULL ||
		    (*state = exchange = exchange_new(connection, method, url)) == NULL)
			return MHD_NO;
		if ((flaw = head_flaw(exchange, method, url, version)) != NULL)
			refuse_and_close(exchange, flaw);
		else
			check_headers(exchange);
		if (exchange->step == STEP_CHECKED && exchange->request.account == NULL)
			costs_assign(exchange, NULL);
	}
	if (park_holds(exchange))
		return MHD_YES;
	if (exchange->connection->dropped && !exchange->suspended)
		return MHD_NO;
	if (exchange->suspended || exchange->step == STEP_QUEUED)
		return MHD_YES;
	if (exchange->step == STEP_CHECKED)
		return after_headers(exchange);
	if (taken > 0) {
		*size = 0;
		if (take_part(exchange, data, taken) == MHD_NO)
			return MHD_NO;
		if (++exchange->parts > FREE_PARTS && !exchange->suspended)
			costs_take_turn(exchange, costs_go_on);
		return MHD_YES;
	}
	if (exchange->step == STEP_READING) {
		exchange->request.received_ns = mg_now_ns();
		if (!costs_take_turn(exchange, handle_in_turn))
			return MHD_YES;
		handle(exchange);
	}
	return exchange->replied ? queue_reply(exchange) : MHD_YES;
}

void
exchange_completed(
    void *unused, struct MHD_Connection *mhd, void **state, enum MHD_RequestTerminationCode how)
{
	struct exchange *exchange = *state;

	(void)unused;
	(void)mhd;
	(void)how;
	*state = NULL;
	if (exchange != NULL && !park_outlives(exchange))
		exchange_free(exchange);
}

void
exchange_free(struct exchange *exchange)
{
	struct tenant *tenant = exchange->request.tenant;
	struct http *http = exchange->connection->listener->http;

	reply_release(exchange);
	upload_release(exchange);
	exchange->connection->exchange = NULL;
	connection_set_idle(exchange->connection, true);
	http->service->unanswered--;
	loop_withdraw(&exchange->waiter);
	costs_recount(exchange->connection);
	account_unref(exchange->request.account);
	mg_buffer_free(&exchange->request.outline.members);
	tenant_unref(tenant);
	mg_buffer_free(&exchange->request.body);
	recycle_give(exchange);
}
