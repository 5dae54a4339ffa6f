#include "tools/libmg/reply/rows.h"

#include <math.h>

#include "tests/clients/parsing/parsing.h"

#define COLUMN "\"columns\":[{\"name\":\"a\",\"type\":null}]"

static int checks_left;

static bool
count_down(void *arg)
{
	(void)arg;
	return checks_left-- != 0;
}

/* The copy has no byte to spare, so that a sanitizer sees any read past its end. */
static char *
parse(const char *text, size_t length, struct rows *rows)
{
	char *copy = strndup(text, length);
	struct scan scan = { copy, copy + strlen(copy), count_down, NULL, copy };
	json_t *control = rows_read(rows, &scan, true);

	if (control != NULL) {
		json_decref(control);
		return copy;
	}
	free(copy);
	rows_free(rows);
	return NULL;
}

static bool
is_valid(const char *text, size_t length)
{
	struct rows rows = { 0 };
	char *copy = parse(text, length, &rows);
	bool valid = copy != NULL;

	free(copy);
	rows_free(&rows);
	return valid;
}

/* With no expected value, the text must be refused. */
static void
check_value(const char *text, const struct mgc_value *expected)
{
	struct mg_buffer body = { 0 };
	struct rows rows = { 0 };
	const struct mgc_value *got;
	char *copy;

	mg_buffer_printf(&body, "{\"rows\": [ [ %s ] ]," COLUMN "}", text);
	copy = parse(body.data, body.length, &rows);
	CHECK_THAT((copy != NULL) == (expected != NULL), "%s", text);
	if (copy != NULL) {
		got = ((struct mgc_table *)rows.tables.data)->values;
		CHECK_THAT(
		    got->type == expected->type && got->length == expected->length, "%s", text);
		CHECK_THAT(got->type >= MGC_TEXT
			? memcmp(got->bytes, expected->bytes, got->length + 1) == 0
			: got->integer == expected->integer,
		    "%s", text);
	}
	free(copy);
	rows_free(&rows);
	mg_buffer_free(&body);
}

static void
check_values(void)
{
#define BYTES(type, literal) \
	{ \
		type, sizeof(literal) - 1, .bytes = (literal) \
	}
	static const struct {
		const char *text;
		struct mgc_value value;
	} good[] = {
		{ "null", { .type = MGC_NULL } },
		{ "-9007199254740991", { MGC_INTEGER, .integer = -9007199254740991 } },
		{ "{\"int\":\"-9223372036854775808\"}", { MGC_INTEGER, .integer = INT64_MIN } },
		{ "{ \"int\": \"9223372036854775807\" }", { MGC_INTEGER, .integer = INT64_MAX } },
		{ "-0.0", { MGC_REAL, .real = -0.0 } },
		{ "5e-324", { MGC_REAL, .real = 5e-324 } },
		{ "1E+2", { MGC_REAL, .real = 100 } },
		{ "{\"real\":\"-Infinity\"}", { MGC_REAL, .real = -INFINITY } },
		{ "\"a\\u0000\\n\\/\\u00e9\\u20ac\\ud83d\\ude00é\"",
		    BYTES(MGC_TEXT, "a\0\n/é€😀é") },
		{ "{\"text\":\"ff\"}", BYTES(MGC_TEXT, "\xff") },
		{ "{\"blob\":\"00Ab\"}", BYTES(MGC_BLOB, "\0\xab") },
		{ "{\"blob\":\"\"}", BYTES(MGC_BLOB, "") },
	};
	static const char *const bad[] = { "9007199254740992", "18446744073709551617", "01", "1.",
		".5", "-", "1e", "1e999", "NaN", "true", "[]", "{}", "1,2", "", "\"\\ud83d\"",
		"\"\\ude00\"", "\"\\x\"", "\"\xff\"", "\"\n\"", "{\"int\":\"9223372036854775808\"}",
		"{\"int\":\"1.0\"}", "{\"int\":1}", "{\"blob\":\"0\"}", "{\"blob\":\"0g\"}",
		"{\"real\":\"NaN\"}", "{\"date\":\"1\"}", "{\"int\":\"1\",\"int\":\"1\"}" };

	for (size_t i = 0; i < COUNT(good); i++)
		check_value(good[i].text, &good[i].value);
	for (size_t i = 0; i < COUNT(bad); i++)
		check_value(bad[i], NULL);
}

/* The short cut for plain decimals must give what the C library gives. */
static void
check_decimals(unsigned short seed[3])
{
	for (int i = 0; i < 20000; i++) {
		int decimals = 1 + (int)(nrand48(seed) % 18);
		char text[64];

		snprintf(text, sizeof text, "%.*f", decimals, erand48(seed) * pow(10, i % 12));
		check_value(text, &(struct mgc_value){ MGC_REAL, .real = strtod(text, NULL) });
	}
}

/* What is accepted after any damage must still be JSON. */
static void
check_damage(unsigned short seed[3])
{
	static const char whole[] =
	    "{\"id\":{\"a\":[true,-1.5e3]},\"results\":[{" COLUMN ",\"rows\":[[1],[\"\\u00e9é\"],"
	    "[{\"blob\":\"00\"}],[{\"int\":\"7\"}],[2.5]],\"rows_changed\":0,\"last_insert_rowid\":null}]}";
	char text[sizeof whole];

	for (size_t length = 0; length < sizeof whole; length++)
		CHECK_THAT(is_valid(whole, length) == (length == sizeof whole - 1), "%zu", length);
	for (int i = 0; i < 20000; i++) {
		json_t *parsed;

		memcpy(text, whole, sizeof whole);
		for (int hits = 0; hits <= i % 2; hits++)
			text[nrand48(seed) % (sizeof whole - 1)] =
			    whole[nrand48(seed) % (sizeof whole - 1)];
		parsed = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
		CHECK_THAT(parsed != NULL || !is_valid(text, sizeof text), "%s", text);
		json_decref(parsed);
	}
}

static void
check_shapes(void)
{
	static const char *const bad[] = { "{" COLUMN "}", "{\"rows\":[]}",
		"{" COLUMN ",\"rows\":[],\"rows\":[]}", "{" COLUMN ",\"rows\":[[1],[]]}",
		"{" COLUMN ",\"rows\":[],\"rows_changed\":1}",
		"{" COLUMN ",\"rows\":[],\"results\":[]}",
		"{\"columns\":[{\"name\":\"a\",\"name\":\"b\"}],\"rows\":[]}", "{\"a\":1,\"a\":1}",
		"{\"a\":{\"b\":1,\"b\":1}}", "{\"a\":[[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]]}" };

	for (size_t i = 0; i < COUNT(bad); i++)
		CHECK_THAT(!is_valid(bad[i], strlen(bad[i])), "%s", bad[i]);
}

static void
check_stopping(void)
{
	struct mg_buffer body = { 0 };

	mg_buffer_puts(&body, "{" COLUMN ",\"rows\":[[0]");
	while (body.length < 5 * SCAN_STRIDE)
		mg_buffer_puts(&body, ",[1]");
	mg_buffer_puts(&body, "]}");
	CHECK(is_valid(body.data, body.length));
	checks_left = 2;
	CHECK(!is_valid(body.data, body.length) && checks_left == -1);
	mg_buffer_free(&body);
}

void
test_rows(void)
{
	unsigned short seed[3] = { 1, 2, 3 };

	checks_left = -1;
	check_values();
	check_decimals(seed);
	check_damage(seed);
	check_shapes();
	check_stopping();
}
