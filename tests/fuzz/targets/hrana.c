/* The body of a pipeline or a cursor, and its baton. Whatever is accepted must give items in the
 * order that the worker relies on: see protocol/ipc/hrana.h. */
#include "protocol/api/json.h"
#include "protocol/text/text.h"
#include "supervisor/front/hrana/baton.h"
#include "supervisor/front/hrana/parse.h"
#include "tests/fuzz/fuzz.h"

static void
check_sql(struct mg_items *items)
{
	struct mg_value sql;

	REQUIRE(mg_items_take(items, MG_ITEM_SQL, &sql));
	REQUIRE(strlen(sql.bytes) == sql.length && mg_utf8_valid(sql.bytes, sql.length));
}

static void
check_text(struct mg_items *items)
{
	if (!mg_items_take(items, MG_ITEM_SQL_ID, &(struct mg_value){ 0 }))
		check_sql(items);
}

/* Returns whether there was one. */
static bool
check_condition(struct mg_items *items, int64_t index)
{
	struct mg_value item;
	int64_t missing = 1, count = 0;

	for (; mg_items_take(items, MG_ITEM_CONDITION, &item); count++) {
		int64_t kind = item.integer % MG_NCONDITIONS,
			number = item.integer / MG_NCONDITIONS;

		REQUIRE(item.integer >= 0 && missing-- > 0);
		if (kind == MG_IF_OK || kind == MG_IF_ERROR)
			REQUIRE(number < index);
		else
			missing += number;
	}
	REQUIRE(count == 0 || missing == 0);
	return count > 0;
}

static bool
check_step(struct mg_items *items, int64_t index)
{
	bool conditional = check_condition(items, index);
	struct mg_value value;

	if (!mg_items_take(items, MG_ITEM_STEP, &value)) {
		REQUIRE(!conditional);
		return false;
	}
	check_text(items);
	while (mg_items_take(items, MG_ITEM_PARAM, &value))
		REQUIRE(value.type <= MG_BLOB);
	while (mg_items_take(items, MG_ITEM_NAME, &value))
		REQUIRE(strlen(value.bytes) == value.length &&
		    mg_items_take(items, MG_ITEM_PARAM, &value));
	return true;
}

static void
check_request(struct mg_items *items, int64_t request)
{
	REQUIRE(request >= 0 && request < MG_HRANA_NREQUESTS);
	if (request == MG_HRANA_EXECUTE)
		REQUIRE(check_step(items, 0));
	for (int64_t index = 0; request == MG_HRANA_BATCH && check_step(items, index); index++)
		continue;
	if (request == MG_HRANA_SEQUENCE || request == MG_HRANA_DESCRIBE)
		check_text(items);
	if (request == MG_HRANA_STORE_SQL || request == MG_HRANA_CLOSE_SQL)
		REQUIRE(mg_items_take(items, MG_ITEM_SQL_ID, &(struct mg_value){ 0 }));
	if (request == MG_HRANA_STORE_SQL)
		check_sql(items);
}

static void
check_items(const struct mg_buffer *list, struct pipeline_shape shape)
{
	struct mg_items items = { list->data,
		list->length > 0 ? list->data + list->length : list->data };
	struct mg_value request;

	while (shape.requests-- > 0) {
		REQUIRE(mg_items_take(&items, MG_ITEM_REQUEST, &request));
		REQUIRE(
		    (request.integer == MG_HRANA_CLOSE) == (shape.closes && shape.requests == 0));
		check_request(&items, request.integer);
	}
	REQUIRE(items.next == items.end);
}

/* No text passes for a baton by chance, and one that is made passes only for its owner. */
static void
check_baton(const char *text)
{
	const struct mg_id owner = mg_id_hash(text, strlen(text)), other = { 0 };
	const struct baton made = { .session = owner, .requests = strlen(text) };
	struct baton_text given = baton_format(&made, &owner, &other);
	struct baton read;

	REQUIRE(!baton_parse(text, &owner, &read) && !baton_parse(given.text, &other, &read));
	REQUIRE(baton_parse(given.text, &owner, &read) && read.requests == made.requests &&
	    mg_id_equal(&read.session, &made.session));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct mg_error error;
	json_auto_t *body = mg_json_parse((const char *)data, size, &error);
	const char *baton = mg_json_cstring(json_object_get(body, "baton"));
	struct pipeline_shape shape = { .requests = 1 };
	MG_AUTO_BUFFER items = { 0 };

	if (!json_is_object(body))
		return 0;
	if (baton != NULL)
		check_baton(baton);
	if (json_object_get(body, "batch") != NULL
		? hrana_parse_cursor(body, &items, &error)
		: hrana_parse_pipeline(body, &items, &shape, &error))
		check_items(&items, shape);
	else
		REQUIRE(error.code == MG_INVALID && error.message[0] != '\0');
	return 0;
}
