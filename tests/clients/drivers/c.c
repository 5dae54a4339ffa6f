/* The driver of libmg. tests/clients/runner.py describes what a driver does. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/libmg/mg.h"

#define MAX_FIELDS 64

static struct {
	char *key, *value;
} fields[MAX_FIELDS];
static size_t field_count;

static struct mgc_db *db, *session;
static struct mgc_query *started;

static char *
text(const char *key)
{
	for (size_t i = 0; i < field_count; i++)
		if (strcmp(fields[i].key, key) == 0)
			return fields[i].value;
	return NULL;
}

static int64_t
number(const char *key)
{
	return text(key) != NULL ? strtoll(text(key), NULL, 10) : 0;
}

static bool
is(const char *key, const char *value)
{
	return text(key) != NULL && strcmp(text(key), value) == 0;
}

/* Bytes are decoded where they stand. */
static struct mgc_value
parse_value(char *written)
{
	const char *kind = written;
	char *colon = strchr(written, ':');
	struct mgc_value value = { .type = *kind == 't' ? MGC_TEXT : MGC_BLOB };

	if (colon == NULL)
		return (struct mgc_value){ .type = MGC_NULL };
	value.bytes = written = colon + 1;
	if (*kind == 'i')
		return (struct mgc_value){ MGC_INTEGER, .integer = strtoll(written, NULL, 10) };
	if (*kind == 'r')
		return (
		    struct mgc_value){ MGC_REAL, .integer = (int64_t)strtoull(written, NULL, 16) };
	for (const char *hex = written; *hex != '\0'; hex += 2)
		written[value.length++] = (char)strtol((char[]){ hex[0], hex[1], '\0' }, NULL, 16);
	return value;
}

static void
print_hex(const char *before, const char *bytes, size_t length)
{
	fputs(before, stdout);
	for (size_t i = 0; i < length; i++)
		printf("%02x", (unsigned char)bytes[i]);
}

static void
print_value(const struct mgc_value *value)
{
	if (value->type == MGC_NULL)
		fputs("null", stdout);
	else if (value->type == MGC_INTEGER)
		printf("int:%" PRId64, value->integer);
	else if (value->type == MGC_REAL)
		printf("real:%016" PRIx64, (uint64_t)value->integer);
	else
		print_hex(value->type == MGC_TEXT ? "text:" : "blob:", value->bytes, value->length);
}

static void
print_table(const struct mgc_table *table, bool with_columns)
{
	for (size_t i = 0; with_columns && i < table->column_count; i++)
		printf("\tcolumn=%s", table->columns[i].name);
	for (size_t i = 0; i < table->row_count * table->column_count; i++) {
		fputs(i % table->column_count == 0 ? "\trow=" : ",", stdout);
		print_value(&table->values[i]);
	}
}

static void
print_outcome(const struct mgc_outcome *outcome)
{
	static const char *const committed[] = { "unknown", "no", "yes" };
	const struct mgc_receipt *receipt = &outcome->receipt;

	printf("kind=%s\tcode=%s\tcommitted=%s\tcommitted_statements=%" PRId64 "\tepoch=%" PRIu64
	       "\tmessage=",
	    mgc_kind_name(outcome->kind), outcome->code, committed[receipt->committed],
	    receipt->committed_statements, receipt->last_commit_epoch);
	for (const char *c = outcome->message; *c != '\0'; c++)
		putchar((unsigned char)*c < ' ' ? ' ' : *c);
}

static struct mgc_query *
new_query(void)
{
	struct mgc_value params[MAX_FIELDS];
	const char *names[MAX_FIELDS];
	size_t name_count = 0;
	struct mgc_request request = {
		.action = is("action", "script")   ? MGC_RUN_SCRIPT
		    : is("action", "create_view")  ? MGC_CREATE_VIEW
		    : is("action", "replace_view") ? MGC_REPLACE_VIEW
						   : MGC_RUN,
		.format = is("format", "arrow") ? MGC_ARROW : MGC_ROWS,
		.statement = { .sql = text("sql"), .params = params },
		.name = text("name"),
		.query_id = text("query_id"),
		.timeout_ms = number("timeout_ms"),
		.transport_timeout_ms = number("transport_timeout_ms"),
		.max_rows = number("max_rows"),
		.max_bytes = number("max_bytes"),
		.read_only = number("read_only"),
		.idempotency_key = text("idempotency_key"),
		.page_rows = number("page_rows"),
	};

	for (size_t i = 0; i < field_count; i++)
		if (strcmp(fields[i].key, "param") == 0)
			params[request.statement.param_count++] = parse_value(fields[i].value);
		else if (strcmp(fields[i].key, "param_name") == 0)
			names[name_count++] = fields[i].value;
	request.statement.param_names = name_count > 0 ? names : NULL;
	return mgc_query_new(session != NULL ? session : db, &request);
}

/* Follows the pages to the last, and frees the query. */
static void
print_result(struct mgc_query *query, const struct mgc_result *result)
{
	int pages = 1;

	print_outcome(&result->outcome);
	printf("\treplayed=%d", result->replayed);
	if (result->body != NULL)
		print_hex("\tbody=", result->body, result->body_length);
	for (; result->table_count > 0; pages++) {
		struct mgc_query *previous = query;

		print_table(&result->tables[result->table_count - 1], pages == 1);
		if (result->next_cursor == NULL)
			break;
		query = mgc_query_new(
		    db, &(struct mgc_request){ MGC_NEXT_PAGE, .cursor = result->next_cursor });
		mgc_query_free(previous);
		result = mgc_query_run(query);
	}
	printf("\tpages=%d", pages);
	mgc_query_free(query);
}

static bool
run(struct mgc_request request, struct mgc_outcome *outcome)
{
	struct mgc_query *query = mgc_query_new(session, &request);

	*outcome = mgc_query_run(query)->outcome;
	mgc_query_free(query);
	return outcome->kind == MGC_OK;
}

/* Takes the words up to the block's end. After a failure, it only skips them. */
static void
run_block(size_t *at, bool going, struct mgc_outcome *outcome)
{
	struct mgc_outcome swallowed;
	const char *word;
	char name[32];

	snprintf(name, sizeof name, "block_%zu", *at);
	going = going && run((struct mgc_request){ MGC_BEGIN, .name = name }, outcome);
	while (strcmp(word = fields[(*at)++].value, "commit") != 0 && strcmp(word, "rollback") != 0)
		if (strcmp(word, "begin") == 0)
			run_block(at, going, &swallowed);
		else
			going =
			    going && run((struct mgc_request){ .statement.sql = word }, outcome);
	if (going && *word == 'c')
		run((struct mgc_request){ MGC_COMMIT, .name = name }, outcome);
	else
		run((struct mgc_request){ MGC_ROLLBACK, .name = name },
		    going ? outcome : &swallowed);
}

static void
obey(const char *verb)
{
	struct mgc_outcome outcome = { .kind = MGC_OK };

	if (strcmp(verb, "query") == 0 || strcmp(verb, "wait") == 0) {
		struct mgc_query *query = *verb == 'q' ? new_query() : started;

		print_result(
		    query, *verb == 'q' ? mgc_query_run(query) : mgc_query_wait(query, -1));
		return;
	}
	if (strcmp(verb, "open") == 0) {
		db = mgc_open(text("target"),
		    &(struct mgc_options){ .tenant = text("tenant"),
			.token = text("token"),
			.user = text("user"),
			.password = text("password"),
			.default_timeout_ms = number("default_timeout_ms"),
			.create = true },
		    &outcome);
	} else if (strcmp(verb, "session") == 0) {
		session = mgc_session(db, &outcome);
	} else if (strcmp(verb, "transaction") == 0) {
		run_block(&(size_t){ 0 }, true, &outcome);
	} else if (strcmp(verb, "start") == 0) {
		mgc_query_start(started = new_query());
	} else if (strcmp(verb, "cancel") == 0) {
		mgc_query_cancel(started, &outcome);
	} else {
		mgc_free(session);
		mgc_free(db);
		session = db = NULL;
	}
	print_outcome(&outcome);
}

int
main(void)
{
	char *line = NULL;
	size_t size = 0;

	while (getline(&line, &size, stdin) > 0) {
		char *rest = line, *verb;

		line[strcspn(line, "\n")] = '\0';
		verb = strsep(&rest, "\t");
		for (field_count = 0; rest != NULL && field_count < MAX_FIELDS; field_count++) {
			fields[field_count].value = strsep(&rest, "\t");
			fields[field_count].key = strsep(&fields[field_count].value, "=");
		}
		obey(verb);
		putchar('\n');
		fflush(stdout);
	}
	free(line);
	return 0;
}
