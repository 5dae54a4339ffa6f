/* mgctl mcp: passes each line of standard input to the server's /mcp, and its answer to standard
 * output. Each request has a thread and a connection, and closing that cancels its query. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "protocol/api/json.h"
#include "protocol/system/thread.h"
#include "protocol/text/text.h"
#include "tools/mgctl/commands/areas.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/target.h"

#define MOST_AT_ONCE 64
#define PARSE_ERROR (-32700)
#define INTERNAL_ERROR (-32603)

struct relay {
	struct mgc_db *db;
	pthread_mutex_t lock; /* of the list, and of standard output */
	pthread_cond_t ended;
	LIST_HEAD(, message) running;
	int count;
};

struct message {
	struct relay *relay;
	char *text;
	json_t *id; /* or NULL */
	atomic_bool cancelled;
	LIST_ENTRY(message) link;
};

static void
print_error(const json_t *id, int code, const char *text)
{
	json_auto_t *answer = must(json_pack("{ss sO* s{si so}}", "jsonrpc", "2.0", "id", id,
	    "error", "code", code, "message", mg_json_text(text)));

	json_dumpf(answer, stdout, JSON_COMPACT);
	putchar('\n');
}

/* A refusal that came before the server read the message has no id, and so needs ours. */
static void
print_answer(const struct message *message, const struct mgc_reply *reply, bool succeeded,
    const struct mgc_outcome *outcome)
{
	json_auto_t *body = succeeded || reply->body == NULL
	    ? NULL
	    : json_loadb(reply->body, reply->body_length, 0, NULL);
	const json_t *error = json_object_get(body, "error");
	const char *text = mg_json_cstring(json_object_get(error, "message"));

	if (succeeded ? reply->body_length > 0 : json_object_get(body, "id") != NULL)
		puts(reply->body);
	else if (!succeeded)
		print_error(message->id,
		    text != NULL && json_is_integer(json_object_get(error, "code"))
			? (int)json_integer_value(json_object_get(error, "code"))
			: INTERNAL_ERROR,
		    text != NULL ? text : outcome->message);
}

static bool
still_wanted(void *arg, int64_t bytes, int64_t total)
{
	const struct message *message = arg;

	(void)bytes;
	(void)total;
	return !message->cancelled;
}

static void *
pass_on(void *arg)
{
	struct message *message = arg;
	struct relay *relay = message->relay;
	struct mgc_outcome outcome;
	struct mgc_reply reply;
	bool succeeded = mgc_call(relay->db,
	    &(struct mgc_call){ "POST", "/mcp?stdio=true", message->text, .progress = still_wanted,
		.arg = message },
	    &reply, &outcome);

	pthread_mutex_lock(&relay->lock);
	if (!message->cancelled)
		print_answer(message, &reply, succeeded, &outcome);
	fflush(stdout);
	mgc_reply_free(&reply);
	LIST_REMOVE(message, link);
	json_decref(message->id);
	free(message->text);
	free(message);
	relay->count--;
	pthread_cond_signal(&relay->ended);
	pthread_mutex_unlock(&relay->lock);
	return NULL;
}

static void
cancel(struct relay *relay, const json_t *id)
{
	struct message *message;

	LIST_FOREACH(message, &relay->running, link)
		if (json_equal(message->id, id))
			message->cancelled = true;
}

static void
start(struct relay *relay, const char *line, json_t *id)
{
	struct message *message = must(calloc(1, sizeof *message));

	*message = (struct message){ relay, must(strdup(line)), .id = json_incref(id) };
	LIST_INSERT_HEAD(&relay->running, message, link);
	relay->count++;
	if (mg_thread_start(NULL, pass_on, message) != 0)
		must(NULL);
}

static void
take_line(struct relay *relay, const char *line, size_t length)
{
	struct mg_error error;
	json_auto_t *body = mg_json_parse(line, length, &error);
	const char *method = mg_json_cstring(json_object_get(body, "method"));
	json_t *id = json_object_get(body, "id");

	pthread_mutex_lock(&relay->lock);
	if (body == NULL)
		print_error(NULL, PARSE_ERROR, error.message);
	else if (id == NULL && method != NULL && strcmp(method, "notifications/cancelled") == 0)
		cancel(relay, json_object_get(json_object_get(body, "params"), "requestId"));
	else if (id != NULL && relay->count >= MOST_AT_ONCE)
		print_error(id, INTERNAL_ERROR, "64 calls are running; wait for one to end");
	else if (id != NULL || method == NULL)
		start(relay, line, id);
	fflush(stdout);
	pthread_mutex_unlock(&relay->lock);
}

static void
serve(struct mgc_db *db)
{
	struct relay relay = { db, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
		.count = 0 };
	char *line = NULL;
	size_t size = 0;

	for (ssize_t length; (length = getline(&line, &size, stdin)) != -1;) {
		size_t skipped = mg_bom_length(line, (size_t)length);

		skipped += strspn(line + skipped, " \t\r\n");
		if (skipped < (size_t)length)
			take_line(&relay, line + skipped, (size_t)length - skipped);
	}
	free(line);
	pthread_mutex_lock(&relay.lock);
	while (relay.count > 0)
		pthread_cond_wait(&relay.ended, &relay.lock);
	pthread_mutex_unlock(&relay.lock);
}

static int
run_mcp(const struct call *call)
{
	const char *name = call->args[0], *token = getenv("MG_TOKEN");
	struct mgc_options options =
	    target_options(name, call_text(call, "tenant"), TARGET_EXISTING);
	struct target target;

	/* Also for a directory, where the agent would otherwise be an admin. An empty one is a
	 * token that went missing on its way here, and is refused. */
	if (token != NULL && !mgc_is_url(name))
		options.token = token;
	if (target_open_with(&target, name, &options))
		serve(target.db);
	return target_close(&target);
}

const struct command mcp_commands[] = {
	{
	    .words = "mcp",
	    .arguments = "TARGET",
	    .summary = "Serve a database to an AI agent, on standard input and output",
	    .details =
		"It speaks the Model Context Protocol, with the tools describe, query, execute and "
		"rehearse. The agent can do what the token in MG_TOKEN allows, also on a directory. "
		"On a directory without a token it can do everything.",
	    .options = OPTIONS({ "tenant", OPTION_TEXT, "T",
		"The tenant (default: the credential's, or default)", .letter = 't' }),
	    .examples = EXAMPLES("mgctl mcp ./data --tenant acme"),
	    .run = run_mcp,
	},
	{ 0 },
};
