/* Waiting for a reply that will probably come at once. Suspending a connection and resuming it
 * takes three system calls. A parked one is not suspended: libmicrohttpd asks for its reply each
 * time that it is run, and gets none. After a short while it is suspended after all. That has two
 * consequences. libmicrohttpd always says that it has work to do; and it may close a parked
 * connection, whose exchange and struct must then last until the reply. */
#include "supervisor/net/exchange.h"

#define MOST_PARKED 32
#define PARKED_MS 2

void
park_note_step(struct exchange *exchange)
{
	struct parking *parking = &exchange->connection->listener->parking;

	parking->active += exchange->run != parking->run;
	exchange->run = parking->run;
}

bool
park(struct exchange *exchange)
{
	struct parking *parking = &exchange->connection->listener->parking;

	/* A lone request gains nothing: its connection is suspended while its worker wakes. */
	if (exchange->suspended || parking->count == MOST_PARKED ||
	    exchange->request.service->unanswered == 1)
		return false;
	exchange->parked = true;
	parking->count++;
	parking->active--;
	return true;
}

void
unpark(struct exchange *exchange)
{
	if (!exchange->parked)
		return;
	exchange->parked = false;
	exchange->connection->listener->parking.count--;
	listener_wake(exchange->connection->listener);
}

bool
park_holds(struct exchange *exchange)
{
	struct parking *parking = &exchange->connection->listener->parking;

	if (!exchange->parked) {
		park_note_step(exchange);
		return false;
	}
	if (parking->run_ns - exchange->request.received_ns >= PARKED_MS * MG_NS_PER_MS) {
		exchange->parked = false;
		parking->count--;
		exchange_suspend(exchange);
	}
	return true;
}

bool
park_outlives(struct exchange *exchange)
{
	struct connection *connection = exchange->connection;
	struct parking *parking = &connection->listener->parking;

	if (!exchange->parked) {
		park_note_step(exchange);
		return false;
	}
	unpark(exchange);
	connection->mhd = NULL;
	connection->dropped = connection->hung_up = true;
	LIST_INSERT_HEAD(&parking->closed, exchange, link);
	exchange_hung_up(exchange);
	return true;
}

void
parking_begin_run(struct listener *listener)
{
	listener->parking.run++;
	listener->parking.run_ns = mg_now_ns();
	listener->parking.active = 0;
}

bool
parking_end_run(struct listener *listener)
{
	struct parking *parking = &listener->parking;
	struct exchange *exchange, *next;

	LIST_FOREACH_SAFE(exchange, &parking->closed, link, next) {
		struct connection *connection = exchange->connection;

		if (!exchange->replied || connection->socket != -1)
			continue;
		LIST_REMOVE(exchange, link);
		exchange_free(exchange);
		connection_free(connection);
	}
	if (parking->count == 0)
		return true;
	timer_ensure_ms(&parking->timer, PARKED_MS);
	return parking->active > 0;
}
