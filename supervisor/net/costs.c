/* What a connection takes of mgd's memory and loop, and whose account pays for it. */
#include <sys/param.h>

#include "supervisor/net/exchange.h"

/* libmicrohttpd's pool and the notes on a connection; and GnuTLS's session. */
#define CONNECTION_BYTES (36 << 10)
#define TLS_BYTES (48 << 10)
#define CHUNKED_STEP (256 << 10)

static struct engine *
engine_of(const struct connection *connection)
{
	return connection->listener->http->service->engine;
}

static int64_t
bytes_of(const struct connection *connection)
{
	const struct exchange *exchange = connection->exchange;

	return CONNECTION_BYTES + (connection->tls.pair != NULL ? TLS_BYTES : 0) +
	    (exchange != NULL ? exchange->body_bytes + exchange->reply_bytes : 0);
}

void
costs_recount(struct connection *connection)
{
	hold_set(&connection->hold, bytes_of(connection));
}

void
connection_drop(struct connection *connection)
{
	struct exchange *exchange = connection->exchange;

	connection->dropped = true;
	connection_set_idle(connection, false);
	hold_leave(&connection->hold);
	shutdown(connection->socket, SHUT_RDWR);
	if (exchange != NULL && (loop_withdraw(&exchange->waiter) || exchange->awaits_memory)) {
		exchange->awaits_memory = false;
		exchange_resume(exchange);
	}
}

static void
refuse_body(struct exchange *exchange, const struct mg_error *why)
{
	mg_buffer_free(&exchange->request.body);
	exchange->body_bytes = 0;
	exchange->awaits_memory = false;
	reply_short(&exchange->request, MG_QUERY_REGISTRY_FULL, why->message);
}

static void
shrink(struct hold *hold, const struct mg_error *why)
{
	struct connection *connection = CONTAINER_OF(hold, struct connection, hold);
	struct exchange *exchange = connection->exchange;

	if (why == NULL || !connection->idle)
		return;
	if (exchange != NULL && !exchange->replied && exchange->upload == NULL &&
	    exchange->body_bytes > CONNECTION_BYTES)
		refuse_body(exchange, why);
	else
		connection_drop(connection);
}

void
costs_open(struct connection *connection)
{
	hold_open(&connection->hold, engine_of(connection), connection->listener->http->strangers,
	    shrink);
	costs_recount(connection);
}

void
costs_assign(struct exchange *exchange, const struct principal *caller)
{
	struct request *request = &exchange->request;
	struct loop *loop = request->service->engine->loop;
	struct account *tenant =
	    request->tenant != NULL ? request->tenant->account : loop_guests(loop);

	request->account = caller != NULL ? account_of_owner(tenant, &caller->owner)
					  : account_ref(request->http->strangers);
	hold_move(&exchange->connection->hold, request->account);
	loop_work_for(loop, request->account);
}

static void
on_memory(struct hold *hold, const struct mg_error *refusal)
{
	struct exchange *exchange = CONTAINER_OF(hold, struct connection, hold)->exchange;

	exchange->awaits_memory = false;
	if (refusal != NULL)
		refuse_body(exchange, refusal);
	else
		exchange_resume(exchange);
}

void
costs_reserve_body(struct exchange *exchange, uint64_t size)
{
	struct connection *connection = exchange->connection;
	struct mg_error unused;

	if ((int64_t)size <= exchange->body_bytes)
		return;
	if (size > exchange->declared_size && size > SMALL_JSON)
		size = roundup(size, CHUNKED_STEP);
	exchange->body_bytes = (int64_t)size;
	exchange->awaits_memory =
	    hold_ask(&connection->hold, bytes_of(connection), on_memory, &unused) == HOLD_WAITING;
	if (exchange->awaits_memory)
		exchange_suspend(exchange);
}

bool
costs_take_turn(struct exchange *exchange, void (*go)(struct loop_waiter *))
{
	const struct route *route = exchange->request.route;

	exchange->waiter.go = go;
	exchange->waiter.urgent = route != NULL && (route->flags & ROUTE_URGENT);
	if (loop_enter(engine_of(exchange->connection)->loop, exchange->request.account,
		&exchange->waiter))
		return true;
	exchange_suspend(exchange);
	return false;
}

void
costs_go_on(struct loop_waiter *waiter)
{
	exchange_resume(CONTAINER_OF(waiter, struct exchange, waiter));
}

static void
go_again(struct loop_waiter *waiter)
{
	CONTAINER_OF(waiter, struct exchange, waiter)->has_turn = true;
	costs_go_on(waiter);
}

bool
costs_may_go_on(struct exchange *exchange)
{
	park_note_step(exchange);
	if (!exchange->has_turn)
		return costs_take_turn(exchange, go_again);
	exchange->has_turn = false;
	loop_work_for(engine_of(exchange->connection)->loop, exchange->request.account);
	return true;
}
