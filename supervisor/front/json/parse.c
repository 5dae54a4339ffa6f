/* Parsing a request's JSON, off the loop if it is large. One of 16 MiB can take seconds. So a
 * body of moderate size never waits for a huge one, and a tenant has one body at a time before each
 * thread, which thus serves the tenants in rotation. */
#include <stdlib.h>
#include <strings.h>

#include "protocol/api/json.h"
#include "protocol/system/fault.h"
#include "protocol/text/text.h"
#include "supervisor/front/json/options.h"

#define MAX_ON_LOOP 16384
#define MAX_MODERATE (512 << 10)
#define HUGE_NICENESS 5
/* jansson takes about 20 times the size of "1,1,1", and a hundred times that of "{},{},{}". */
#define TREE_FACTOR 24
#define TREE_ALLOWANCE ((size_t)64 << 20)

struct parsing {
	struct task task;
	struct request *request;
	void (*read)(void *arg, const json_t *body);
	void (*then)(void *arg, bool ok);
	void *arg;
	unsigned status; /* of the refusal, or 0 */
	struct mg_error error;
	struct parser *parser;
	struct parsing *next; /* the tenant's next one for that parser */
	LIST_ENTRY(parsing) link;
};

static struct parser {
	struct offload *thread;
	LIST_HEAD(, parsing) latest; /* of each tenant that has a body before this thread */
} moderate, huge;

static _Thread_local size_t allowance; /* 0 while there is no limit, 1 once it is used up */

static void *
allocate(size_t size)
{
	if (allowance == 0)
		return mg_json_allocate(size);
	allowance = allowance > size ? allowance - size : 1;
	return allowance > 1 ? mg_json_allocate(size) : NULL;
}

void
request_parse_init(void)
{
	json_set_alloc_funcs(allocate, free);
	json_object_seed(0);
}

bool
request_parse_start(struct event_base *base)
{
	return (moderate.thread = offload_new(base, "parser", 0)) != NULL &&
	    (huge.thread = offload_new(base, "parser-huge", HUGE_NICENESS)) != NULL;
}

static void
parse(struct parsing *parsing)
{
	struct mg_buffer *text = &parsing->request->body;
	size_t mark = mg_bom_length(text->data, text->length);
	json_auto_t *body = NULL;

	allowance = TREE_ALLOWANCE + TREE_FACTOR * text->length;
	body = mg_json_parse(
	    mark > 0 ? text->data + mark : text->data, text->length - mark, &parsing->error);
	if (allowance == 1)
		mg_fail(&parsing->error, MG_INVALID, "the body holds too many JSON values");
	allowance = 0;
	mg_buffer_free(text);
	if (body == NULL) {
		parsing->status = parsing->error.code == MG_MEMORY_LIMIT_EXCEEDED ? 503 : 400;
	} else if (!json_is_object(body)) {
		parsing->status = 422;
		mg_fail(&parsing->error, MG_INVALID, "the body must be a JSON object");
	} else {
		parsing->read(parsing->arg, body);
	}
}

static void
conclude(const struct parsing *parsing)
{
	if (parsing->status != 0)
		reply_problem(parsing->request, parsing->status, "%s", parsing->error.message);
	parsing->then(parsing->arg, parsing->status == 0);
}

static void
parse_on_thread(struct task *task)
{
	mg_fault("before-parse");
	parse(CONTAINER_OF(task, struct parsing, task));
}

static void
parsed(struct task *task)
{
	struct parsing *parsing = CONTAINER_OF(task, struct parsing, task);

	if (parsing->next != NULL)
		offload_submit(parsing->parser->thread, &parsing->next->task);
	else
		LIST_REMOVE(parsing, link);
	conclude(parsing);
	free(parsing);
}

static void
line_up(struct parsing *parsing)
{
	struct parser *parser = parsing->request->body.length <= MAX_MODERATE ? &moderate : &huge;
	struct parsing *ahead;

	parsing->task = (struct task){ .work = parse_on_thread, .done = parsed };
	parsing->parser = parser;
	LIST_FOREACH(ahead, &parser->latest, link)
		if (ahead->request->tenant == parsing->request->tenant)
			break;
	if (ahead != NULL) {
		LIST_REMOVE(ahead, link);
		ahead->next = parsing;
	} else {
		offload_submit(parser->thread, &parsing->task);
	}
	LIST_INSERT_HEAD(&parser->latest, parsing, link);
}

static bool
says_json(const char *type)
{
	size_t length = strlen("application/json");

	return type == NULL ||
	    (strncasecmp(type, "application/json", length) == 0 && strchr("; \t", type[length]));
}

void
request_parse(struct request *request, void (*read)(void *arg, const json_t *body),
    void (*then)(void *arg, bool ok), void *arg)
{
	struct parsing here = { .request = request, .read = read, .then = then, .arg = arg };
	struct parsing *moved;

	if (!says_json(request_header(request, "Content-Type"))) {
		here.status = 415;
		mg_fail(&here.error, MG_INVALID, "send the body as Content-Type: application/json");
	} else if (request->body.length <= MAX_ON_LOOP) {
		parse(&here);
	} else if ((moved = malloc(sizeof *moved)) != NULL) {
		*moved = here;
		line_up(moved);
		return;
	} else {
		here.status = 503;
		mg_fail(&here.error, MG_OUT_OF_MEMORY, "the server is out of memory");
	}
	conclude(&here);
}
