/* A request, through libmicrohttpd to its job: routes, headers, JSON options, parameters, timeout
 * lines and commands. The input is "METHOD PATH", headers, an empty line and the body. In the
 * first two, a ~ stands for a session that has a prepared statement "p". */
#include "protocol/api/json.h"
#include "protocol/text/text.h"
#include "supervisor/service/cursor.h"
#include "tests/fuzz/rig/rig.h"

static void
check_parameters(struct mg_items *items)
{
	struct mg_value value;
	bool named;

	do
		named = mg_items_take(items, MG_ITEM_NAME, &value);
	while (mg_items_take(items, MG_ITEM_PARAM, &value) && value.type <= MG_BLOB);
	REQUIRE(!named);
}

/* Whatever was asked, a worker gets a job within the limits, whose items are whole and in order. */
static void
check_job(struct puppet *puppet, struct mg_items items)
{
	const struct settings *limits = &rig.server.config.settings;
	const struct mg_job *job = &puppet->job;
	int64_t left_ms = (puppet->block->deadline_ns - mg_now_ns()) / MG_NS_PER_MS;
	struct mg_items rest = items;
	struct mg_value value;
	bool keyed = mg_items_take(&rest, MG_ITEM_KEY, &value);

	REQUIRE(job->op == MG_OP_MIGRATE || left_ms <= limits->max_timeout);
	REQUIRE(job->max_rows <= limits->max_output_rows && job->page_rows <= job->max_rows);
	REQUIRE(keyed || job->max_bytes <= limits->max_output_size);
	REQUIRE(!keyed || (value.length >= 1 && value.length <= 256 && job->page_rows == 0));
	REQUIRE(job->page_rows == 0 || (job->page_bytes > 0 && job->page_bytes <= job->max_bytes));
	while (mg_items_take(&rest, MG_ITEM_COLUMN, &value))
		REQUIRE(job->page_rows > 0 && value.length > 0);
	while (mg_items_take(&rest, MG_ITEM_ARGUMENT, &value))
		REQUIRE(value.type == MG_TEXT);
	while (mg_items_take(&rest, MG_ITEM_SQL, &value)) {
		REQUIRE(strlen(value.bytes) == value.length);
		REQUIRE(mg_utf8_valid(value.bytes, value.length));
		check_parameters(&rest);
	}
	REQUIRE(rest.next == rest.end || job->op == MG_OP_HRANA); /* hrana.c checks those */
	puppet_finish(puppet, items);
}

static void
open_session(struct mg_id_text *id)
{
	struct answer answer;
	char route[128];

	rig_call(&answer, "POST /sessions", "");
	answer_take(&answer, "session_id", id->text, sizeof id->text);
	snprintf(route, sizeof route, "POST /sessions/%s/prepare", id->text);
	rig_call(&answer, route, "{\"name\": \"p\", \"sql\": \"SELECT ?\"}");
	REQUIRE(answer.status == 200);
	answer_free(&answer);
}

static bool
starts_with(const char *text, const char *start)
{
	return strncasecmp(text, start, strlen(start)) == 0;
}

/* With no credential, a caller on the socket is the admin. That is for the routes which leave the
 * server as it was and touch no tenant's files. */
static bool
goes_as_admin(const char *line)
{
	return starts_with(line, "GET /admin/receipts?") ||
	    starts_with(line, "POST /admin/tokens\n") ||
	    starts_with(line, "POST /admin/migrations/apply\n");
}

/* These would have libmicrohttpd wait for more, or answer twice. */
static bool
changes_framing(const char *line)
{
	return starts_with(line, "Transfer-Encoding") || starts_with(line, "Expect") ||
	    strchr(" \t", *line) != NULL;
}

/* Returns the body. */
static const char *
build_head(const char *text, struct mg_buffer *head)
{
	struct mg_id_text session = { "" };
	const char *line = text;

	for (const char *end; *line != '\n' && (end = strchr(line, '\n')) != NULL; line = end + 1) {
		if (line != text && changes_framing(line))
			continue;
		for (const char *at = line; at < end; at++) {
			if (*at == '~' && *session.text == '\0')
				open_session(&session);
			if (*at == '~')
				mg_buffer_puts(head, session.text);
			else
				mg_buffer_add(head, *at == '\r' ? "_" : at, 1);
		}
		mg_buffer_puts(head, line == text ? " HTTP/1.1\r\n" : "\r\n");
		if (line == text && !goes_as_admin(line))
			mg_buffer_printf(head, "Authorization: %s\r\n", rig.writer);
	}
	return line + (*line == '\n');
}

static void
check_answer(const struct answer *answer)
{
	struct mg_error error;
	json_t *body;

	REQUIRE(answer->status != 500);
	if (answer->body.length == 0 ||
	    strstr(answer->head.data, "Content-Type: application/json") == NULL)
		return;
	REQUIRE((body = mg_json_parse(answer->body.data, answer->body.length, &error)) != NULL);
	json_decref(body);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_text(data, size);
	struct mg_buffer head = { 0 };
	struct answer answer;
	const char *body;

	rig_open();
	rig.on_job = check_job;
	body = build_head(text, &head);
	if (head.length > 0) {
		rig_send(&answer, head.data, body, size - (size_t)(body - text));
		rig_receive(&answer);
		check_answer(&answer);
		answer_free(&answer);
	}
	cursors_drop(rig.server.service.cursors, NULL);
	rig_rest();
	mg_buffer_free(&head);
	free(text);
	return 0;
}
