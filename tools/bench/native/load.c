/* load [--mix MIX ANSWER WRITE] PORT CLIENTS SECONDS ANSWER REQUEST...
 * Each client sends a request as soon as its last one is answered. The requests are whole HTTP
 * texts, which the clients take in turn. KEY_MARK in a request becomes a random key, and the answer
 * must hold ANSWER with the same key in it. A mix also fills in TENANT_MARK, and says how often
 * WRITE is sent instead. SIGTERM ends the run early. Every request that was sent is awaited and
 * counted. */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include "tools/bench/native/http.h"
#include "tools/bench/native/measure.h"
#include "tools/bench/native/mix.h"

#define MAX_CLIENTS 256
#define TEXT_SIZE 2048
#define PATIENCE_MS 60000

struct client {
	struct http http;
	size_t next_request;
	int64_t sent_ns;
	char expected[TEXT_SIZE];
};

struct plan {
	const char *answer;
	char **requests;
	size_t request_count, client_count;
	struct mix mix;
	const char *write_answer, *write;
};

static volatile sig_atomic_t stopping;

static void
stop(int signal)
{
	stopping = signal;
}

static void
send_next(struct client *client, const struct plan *plan)
{
	struct pick pick = mix_pick(&plan->mix);
	const char *next = plan->requests[client->next_request % plan->request_count];
	char request[TEXT_SIZE];
	size_t length = mix_fill(request, sizeof request, pick.writes ? plan->write : next, pick);

	mix_fill(client->expected, sizeof client->expected,
	    pick.writes ? plan->write_answer : plan->answer, pick);
	client->next_request += plan->client_count;
	client->sent_ns = mg_now_ns();
	http_send(&client->http, request, length);
}

static void
run(int poller, const struct plan *plan, int64_t end_ns, struct samples *samples)
{
	struct epoll_event events[MAX_CLIENTS];

	for (size_t waiting = plan->client_count; waiting > 0;) {
		int ready = epoll_wait(poller, events, MAX_CLIENTS, PATIENCE_MS);

		if (ready == 0 || (ready == -1 && errno != EINTR))
			errx(EXIT_FAILURE, "the server stopped answering");
		for (int i = 0; i < ready; i++) {
			struct client *client = events[i].data.ptr;
			int64_t now_ns;

			if (!http_receive(&client->http))
				continue;
			now_ns = mg_now_ns();
			http_expect(&client->http, 200, client->expected);
			samples_add(samples, now_ns - client->sent_ns);
			if (now_ns < end_ns && !stopping)
				send_next(client, plan);
			else
				waiting--;
		}
	}
}

int
main(int argc, char **argv)
{
	static struct client clients[MAX_CLIENTS];
	struct samples samples = { 0 };
	int poller = epoll_create1(0);
	struct plan plan = { 0 };
	double only[] = { 1 };
	int64_t start_ns;

	if (argc > 4 && strcmp(argv[1], "--mix") == 0) {
		plan = (struct plan){ .mix = mix_parse(argv[2]), argv[3], argv[4] };
		argc -= 4;
		argv += 4;
	} else {
		plan.mix = (struct mix){ .tenants = 1, .keys = KEY_COUNT, .shares = only };
	}
	if (argc < 6 || parse_number(argv[2]) > MAX_CLIENTS)
		errx(2,
		    "usage: load [--mix MIX ANSWER WRITE] PORT CLIENTS SECONDS ANSWER REQUEST...");
	plan.answer = argv[4];
	plan.requests = argv + 5;
	plan.request_count = (size_t)argc - 5;
	plan.client_count = (size_t)parse_number(argv[2]);
	signal(SIGTERM, stop);
	for (size_t i = 0; i < plan.client_count; i++) {
		struct epoll_event event = { .events = EPOLLIN, .data.ptr = &clients[i] };

		clients[i].next_request = i;
		http_connect(&clients[i].http, (int)parse_number(argv[1]));
		if (epoll_ctl(poller, EPOLL_CTL_ADD, clients[i].http.socket, &event) == -1)
			err(EXIT_FAILURE, "epoll");
	}
	start_ns = mg_now_ns();
	for (size_t i = 0; i < plan.client_count; i++)
		send_next(&clients[i], &plan);
	run(poller, &plan, start_ns + (int64_t)(parse_number(argv[3]) * MG_NS_PER_S), &samples);
	samples_report(&samples, mg_now_ns() - start_ns);
	return EXIT_SUCCESS;
}
