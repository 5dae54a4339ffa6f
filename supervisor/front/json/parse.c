/* Parsing a request's JSON, off the loop if it is large. One of 16 MiB can take seconds. So each
 * tenant's bodies get a thread of their own, one at a time, and a body of moderate size never waits
 * for a huge one. The memory for its tree is granted first, and goes back to the system after. */
#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

#include "protocol/api/json.h"
#include "protocol/system/fault.h"
#include "protocol/text/text.h"
#include "supervisor/engine/budget/memory.h"
#include "supervisor/front/json/nodes.h"
#include "supervisor/front/json/options.h"

#define MAX_MODERATE (512 << 10)
#define HUGE_NICENESS 5
#define THREADS 8 /* of each kind, beyond which tenants take turns */
/* jansson takes about 20 times the size of "1,1,1", and a hundred times that of "{},{},{}". */
#define TREE_FACTOR 24
#define TREE_ALLOWANCE ((size_t)64 << 20)
#define TEXT_COPIES 4 /* the body, the tree's strings, the job's items and their file */
#define MAX_HEAP_TREE (1 << 20)

enum step {
	WAITING, /* behind another of its tenant's */
	ASKING, /* for memory */
	PARSING,
	READING, /* too far on to be given up */
	GIVEN_UP /* its request has been answered, and the thread has yet to notice */
};

struct parsing {
	struct request *request; /* NULL once it has been answered */
	void (*read)(void *arg, const json_t *body);
	void (*then)(void *arg, bool ok);
	void (*late)(void *arg);
	void *arg;
	struct mg_buffer text;
	json_t *tree;
	unsigned status; /* of the refusal, or 0 */
	struct mg_error error;
	_Atomic enum step step;

	/* For one that is parsed on a thread. */
	struct task task;
	struct hold hold;
	struct event deadline;
	int64_t tree_bytes, deadline_ns;
	struct parser *parser;
	struct thread *thread;
	TAILQ_ENTRY(parsing) link;
};

struct thread {
	struct offload *offload; /* started when it is first needed */
	int users;
};

static struct parser {
	const char *name;
	int niceness;
	TAILQ_HEAD(, parsing) all; /* oldest first */
	struct thread threads[THREADS];
} moderate = { "parser", 0, .all = TAILQ_HEAD_INITIALIZER(moderate.all) },
  huge = { "parser-huge", HUGE_NICENESS, .all = TAILQ_HEAD_INITIALIZER(huge.all) };

static _Thread_local const struct parsing *current;
static _Thread_local size_t allowance; /* 0 once it is used up */

static void *
allocate(size_t size)
{
	if (current == NULL)
		return node_allocate(size);
	allowance = allowance > size ? allowance - size : 0;
	return allowance > 0 && current->step != GIVEN_UP ? node_allocate(size) : NULL;
}

void
request_parse_init(void)
{
	json_set_alloc_funcs(allocate, node_free);
	json_object_seed(0);
}

json_t *
request_members(const struct request *request)
{
	const struct mg_buffer *members = &request->outline.members;
	struct mg_buffer text = { 0 };
	struct mg_error error;
	json_t *object = NULL;

	if (!members->failed &&
	    mg_buffer_printf(&text, "{%s}", members->length > 0 ? members->data + 1 : ""))
		object = mg_json_parse(text.data, text.length, &error);
	mg_buffer_free(&text);
	return object;
}

static size_t
tree_limit(const struct mg_buffer *text)
{
	return TREE_ALLOWANCE + TREE_FACTOR * text->length;
}

static void
parse(struct parsing *parsing)
{
	struct mg_buffer *text = &parsing->text;
	size_t mark = mg_bom_length(text->data, text->length);
	enum step step = PARSING;

	if (parsing->tree_bytes > MAX_HEAP_TREE)
		nodes_begin_slabs();
	current = parsing;
	allowance = tree_limit(text);
	parsing->tree = mg_json_parse(
	    mark > 0 ? text->data + mark : text->data, text->length - mark, &parsing->error);
	if (allowance == 0)
		mg_fail(&parsing->error, MG_INVALID, "the body holds too many JSON values");
	current = NULL;
	nodes_end_slabs();
	mg_buffer_free(text);
	if (!atomic_compare_exchange_strong(&parsing->step, &step, READING))
		return;
	if (parsing->tree == NULL) {
		parsing->status = parsing->error.code == MG_MEMORY_LIMIT_EXCEEDED ? 503 : 400;
	} else if (!json_is_object(parsing->tree)) {
		parsing->status = 422;
		mg_fail(&parsing->error, MG_INVALID, "the body must be a JSON object");
	} else {
		parsing->read(parsing->arg, parsing->tree);
	}
}

static void
conclude(const struct parsing *parsing)
{
	if (parsing->status != 0)
		reply_problem(parsing->request, parsing->status, "%s", parsing->error.message);
	parsing->then(parsing->arg, parsing->status == 0);
}

static void begin_next(struct parser *, const struct account *tenant);

static void
discard(struct parsing *parsing)
{
	struct account *account = account_ref(parsing->hold.account);
	struct parser *parser = parsing->parser;

	TAILQ_REMOVE(&parser->all, parsing, link);
	event_del(&parsing->deadline);
	hold_close(&parsing->hold);
	mg_buffer_free(&parsing->text);
	free(parsing);
	begin_next(parser, account->parent);
	account_unref(account);
}

/* Answers with the refusal, or without one as late, unless it is too far on. */
static void
give_up(struct parsing *parsing, const struct mg_error *refusal)
{
	enum step step = parsing->step;

	if (step >= READING || !atomic_compare_exchange_strong(&parsing->step, &step, GIVEN_UP))
		return;
	hold_leave(&parsing->hold);
	if (refusal != NULL) {
		reply_short(parsing->request, MG_QUERY_REGISTRY_FULL, refusal->message);
		parsing->then(parsing->arg, false);
	} else {
		parsing->late(parsing->arg);
	}
	parsing->request = NULL;
	if (step != PARSING)
		discard(parsing);
}

static void
shrink(struct hold *hold, const struct mg_error *why)
{
	if (why != NULL)
		give_up(CONTAINER_OF(hold, struct parsing, hold), why);
}

EVENT_CALLBACK(on_deadline, arg)
{
	struct parsing *parsing = arg;
	int64_t early_ns = parsing->deadline_ns - mg_now_ns();

	if (early_ns > 0)
		timer_after_ns(&parsing->deadline, early_ns);
	else
		give_up(parsing, NULL);
}

static void
free_tree(struct task *task)
{
	struct parsing *parsing = CONTAINER_OF(task, struct parsing, task);

	json_decref(parsing->tree);
}

static void
tree_freed(struct task *task)
{
	struct parsing *parsing = CONTAINER_OF(task, struct parsing, task);

	parsing->thread->users--;
	discard(parsing);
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

	hold_leave(&parsing->hold);
	*task = (struct task){ .work = free_tree, .done = tree_freed, .charged = true };
	offload_submit(parsing->thread->offload, task);
	if (parsing->request != NULL)
		conclude(parsing);
}

static void
on_memory(struct hold *hold, const struct mg_error *refusal)
{
	static const struct mg_error no_thread = { MG_OUT_OF_MEMORY,
		"the server is out of memory" };
	struct parsing *parsing = CONTAINER_OF(hold, struct parsing, hold);
	const struct engine *engine = parsing->request->service->engine;
	struct parser *parser = parsing->parser;
	struct thread *thread = parser->threads;

	for (struct thread *other = thread; other < parser->threads + THREADS; other++)
		if (other->users < thread->users)
			thread = other;
	if (refusal == NULL && thread->offload == NULL &&
	    (thread->offload = offload_new(engine->base, parser->name, parser->niceness)) == NULL)
		refusal = &no_thread;
	if (refusal != NULL) {
		give_up(parsing, refusal);
		return;
	}
	thread->users++;
	parsing->thread = thread;
	parsing->step = PARSING;
	parsing->task = (struct task){ .work = parse_on_thread, .done = parsed, .charged = true };
	loop_work_for(engine->loop, hold->account);
	offload_submit(thread->offload, &parsing->task);
}

/* Unless one of the tenant's is under way: the oldest of the owner who has used the least. */
static void
begin_next(struct parser *parser, const struct account *tenant)
{
	struct parsing *parsing, *next = NULL;
	struct mg_error unused;

	TAILQ_FOREACH(parsing, &parser->all, link) {
		if (parsing->hold.account->parent != tenant)
			continue;
		if (parsing->step != WAITING)
			return;
		if (next == NULL || account_goes_first(parsing->hold.account, next->hold.account))
			next = parsing;
	}
	if (next == NULL)
		return;
	next->step = ASKING;
	if (hold_ask(&next->hold, next->tree_bytes + TEXT_COPIES * (int64_t)next->text.length,
		on_memory, &unused) == HOLD_GRANTED)
		on_memory(&next->hold, NULL);
}

static void
line_up(struct parsing *parsing, int64_t timeout_ms)
{
	struct request *request = parsing->request;
	struct engine *engine = request->service->engine;

	parsing->text = request_take_body(request);
	parsing->tree_bytes =
	    MIN(request->outline.tree_bytes, 2 * (int64_t)tree_limit(&parsing->text));
	parsing->parser = parsing->text.length <= MAX_MODERATE ? &moderate : &huge;
	TAILQ_INSERT_TAIL(&parsing->parser->all, parsing, link);
	hold_open(&parsing->hold, engine, request->account, shrink);
	hold_set(&parsing->hold, (int64_t)parsing->text.length);
	parsing->deadline_ns = request->received_ns + timeout_ms * MG_NS_PER_MS;
	evtimer_assign(&parsing->deadline, engine->base, on_deadline, parsing);
	if (timeout_ms > 0)
		timer_after_ns(&parsing->deadline, parsing->deadline_ns - mg_now_ns());
	begin_next(parsing->parser, request->account->parent);
}

static bool
says_json(const char *type)
{
	size_t length = strlen("application/json");

	return type == NULL ||
	    (strncasecmp(type, "application/json", length) == 0 && strchr("; \t", type[length]));
}

void
request_parse_within(struct request *request, void (*read)(void *arg, const json_t *body),
    void (*then)(void *arg, bool ok), void *arg, int64_t timeout_ms, void (*late)(void *arg))
{
	struct parsing here = {
		.request = request, .read = read, .then = then, .late = late, .arg = arg
	};
	struct parsing *moved;

	if (!says_json(request_header(request, "Content-Type"))) {
		here.status = 415;
		mg_fail(&here.error, MG_INVALID, "send the body as Content-Type: application/json");
	} else if (request->body.length <= SMALL_JSON) {
		here.text = request_take_body(request);
		here.step = PARSING;
		nodes_begin_small();
		parse(&here);
		json_decref(here.tree);
	} else if ((moved = malloc(sizeof *moved)) != NULL) {
		*moved = here;
		line_up(moved, timeout_ms);
		return;
	} else {
		here.status = 503;
		mg_fail(&here.error, MG_OUT_OF_MEMORY, "the server is out of memory");
	}
	conclude(&here);
}

void
request_parse(struct request *request, void (*read)(void *arg, const json_t *body),
    void (*then)(void *arg, bool ok), void *arg)
{
	request_parse_within(request, read, then, arg, 0, NULL);
}
