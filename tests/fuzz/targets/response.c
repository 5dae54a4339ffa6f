/* A server's answer as libmg reads it: as each kind of control body, and as rows, where jansson
 * and mgd's reader of values are the judges. */
#include "protocol/api/json.h"
#include "protocol/api/value.h"
#include "tests/fuzz/fuzz.h"
#include "tools/libmg/reply/control.h"
#include "tools/libmg/reply/rows.h"

#define ID "00000000000000000000000000000001"
#define OTHER_ID "00000000000000000000000000000002"

/* What the caller is told of a commit is what the body says, and is about this query. */
static void
check_control(const json_t *body, enum mg_body kind)
{
	const json_t *said = json_object_get(body, "committed");
	struct report report;
	const struct mgc_receipt *receipt = &report.outcome.receipt;

	if (!control_decode(body, kind, ID, &report)) {
		REQUIRE(receipt->committed == MGC_COMMITTED_UNKNOWN);
		return;
	}
	REQUIRE((receipt->committed == MGC_COMMITTED_YES) == json_is_true(said));
	REQUIRE((receipt->committed == MGC_COMMITTED_NO) == json_is_false(said));
	REQUIRE(json_is_true(said) == (receipt->committed_statements > 0));
	REQUIRE(json_is_true(said) == (receipt->last_commit_epoch > 0));
	if (json_is_string(json_object_get(body, "query_id")))
		REQUIRE(!control_decode(body, kind, OTHER_ID, &report));
}

static void
check_value(const struct mgc_value *got, const json_t *json)
{
	struct mg_buffer scratch = { 0 };
	struct mg_value expected;
	struct mg_error error;

	REQUIRE(json != NULL && mg_value_from_json(json, &expected, &scratch, &error));
	REQUIRE((int)got->type == (int)expected.type);
	if (got->type == MGC_INTEGER)
		REQUIRE(got->integer == expected.integer);
	if (got->type == MGC_REAL)
		REQUIRE(got->real == expected.real);
	if (got->type == MGC_TEXT || got->type == MGC_BLOB)
		REQUIRE(got->length == expected.length &&
		    memcmp(got->bytes, expected.bytes, got->length) == 0);
	if (got->type == MGC_TEXT)
		REQUIRE(got->bytes[got->length] == '\0');
	mg_buffer_free(&scratch);
}

static void
check_table(const struct mgc_table *table, const json_t *json)
{
	const json_t *rows = json_object_get(json, "rows");
	const struct mgc_value *value = table->values;

	REQUIRE(table->row_count == json_array_size(rows));
	REQUIRE(table->column_count == json_array_size(json_object_get(json, "columns")));
	for (size_t row = 0; row < table->row_count; row++)
		for (size_t column = 0; column < table->column_count; column++)
			check_value(value++, json_array_get(json_array_get(rows, row), column));
}

static bool
always(void *arg)
{
	(void)arg;
	return true;
}

/* jansson has two limits that JSON has not. */
static bool
beyond_jansson(const struct mg_error *error)
{
	return strstr(error->message, "NUL byte in object key") != NULL ||
	    strstr(error->message, "duplicate object key") != NULL;
}

static void
check_rows(const uint8_t *data, size_t size, bool typed)
{
	char *text = fuzz_text(data, size);
	struct scan scan = { .at = text, .end = text + size, .check = always, .checked = text };
	struct rows rows = { 0 };
	json_t *control = rows_read(&rows, &scan, typed), *whole = NULL;
	const struct mgc_table *tables = (const struct mgc_table *)rows.tables.data;
	struct mg_error error;

	if (control != NULL)
		REQUIRE((whole = mg_json_parse((const char *)data, size, &error)) != NULL ||
		    beyond_jansson(&error));
	if (whole != NULL && !typed)
		REQUIRE(rows.raw_count == json_array_size(json_object_get(whole, "rows")));
	for (size_t i = 0; whole != NULL && i < rows_table_count(&rows); i++)
		check_table(&tables[i],
		    rows.listed ? json_array_get(json_object_get(whole, "results"), i) : whole);
	json_decref(whole);
	json_decref(control);
	rows_free(&rows);
	free(text);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct mg_buffer text = { .data = fuzz_text(data, size), .length = size };
	struct mgc_outcome refusal = { .http_status = 400 };
	json_t *body = control_parse(&text);
	struct mgc_features features;

	for (enum mg_body kind = MG_BODY_STATUS; kind <= MG_BODY_OUTCOME; kind <<= 1)
		check_control(body, kind);
	control_capabilities(&text, &features);
	control_refusal(&text, NULL, &refusal);
	REQUIRE(refusal.kind != MGC_OK && *refusal.code != '\0' && *refusal.message != '\0');
	check_rows(data, size, true);
	check_rows(data, size, false);
	json_decref(body);
	mg_buffer_free(&text);
	return 0;
}
