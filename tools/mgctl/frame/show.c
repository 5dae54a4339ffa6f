#include "tools/mgctl/frame/show.h"

#include <stdlib.h>
#include <string.h>

#include "tools/mgctl/frame/display.h"
#include "tools/mgctl/frame/progress.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/table.h"

#define DELETE_CHARACTER 0x7f

struct listing {
	const struct field *fields;
	const json_t *rows;
};

const char *
member_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text != NULL ? text : "";
}

json_int_t
member_number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static const json_t *
field_value(const struct field *field, const json_t *value)
{
	for (const char *key = field->key;; key++) {
		size_t length = strcspn(key, ".");

		value = json_object_getn(value, key, length);
		key += length;
		if (*key == '\0')
			return value;
	}
}

static void
add_scalar(struct mg_buffer *out, const json_t *value)
{
	if (value == NULL || json_is_null(value)) {
		mg_buffer_puts(out, "-");
	} else if (json_is_string(value)) {
		mg_buffer_add(out, json_string_value(value), json_string_length(value));
	} else if (json_is_boolean(value)) {
		mg_buffer_puts(out, json_is_true(value) ? "yes" : "no");
	} else {
		char *text = must(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6)));

		mg_buffer_puts(out, text);
		free(text);
	}
}

static void
add_value(struct mg_buffer *out, const json_t *value, enum field_kind kind)
{
	static struct mg_unit_text (*const formats[])(int64_t) = { [FIELD_SIZE] = display_size,
		[FIELD_DURATION] = display_duration,
		[FIELD_TIME] = display_time,
		[FIELD_COUNT] = display_count };
	const json_t *item;
	size_t i;

	if (kind != FIELD_PLAIN && json_is_integer(value))
		mg_buffer_puts(out, formats[kind](json_integer_value(value)).text);
	else if (json_array_size(value) == 0)
		add_scalar(out, json_is_array(value) ? NULL : value);
	json_array_foreach(value, i, item) {
		mg_buffer_puts(out, i > 0 ? ", " : "");
		add_scalar(out, item);
	}
}

static enum table_align
list_cell(const void *source, size_t row, size_t column, struct mg_buffer *out)
{
	const struct listing *listing = source;
	const struct field *field = &listing->fields[column];
	const json_t *value;

	if (row == 0) {
		mg_buffer_puts(out, field->heading);
		return TABLE_LEFT;
	}
	value = field_value(field, json_array_get(listing->rows, row - 1));
	add_value(out, value, field->kind);
	if (field->kind == FIELD_PLAIN)
		return json_is_number(value) ? TABLE_RIGHT : TABLE_LEFT;
	return field->kind == FIELD_TIME ? TABLE_LEFT : TABLE_RIGHT;
}

static void
write_table(const struct table *table, FILE *out)
{
	progress_clear();
	if (!table_write(table, out))
		must(NULL);
}

void
show_table(FILE *out, const struct field *fields, const json_t *rows)
{
	struct listing listing = { fields, rows };
	struct table table = { json_array_size(rows) + 1, .cell = list_cell, .source = &listing };

	while (fields[table.columns].heading != NULL)
		table.columns++;
	write_table(&table, out);
}

/* Appends a [path, value] pair for each leaf. jansson bounds the depth of what it parses. */
static void
flatten(json_t *pairs, const char *path, const json_t *object)
{
	const char *key;
	json_t *value;

	json_object_foreach((json_t *)object, key, value) {
		json_auto_t *name =
		    must(json_sprintf("%s%s%s", path, *path != '\0' ? "." : "", key));

		if (json_object_size(value) > 0)
			flatten(pairs, json_string_value(name), value);
		else
			json_array_append_new(pairs, must(json_pack("[OO]", name, value)));
	}
}

static enum table_align
member_cell(const void *pairs, size_t row, size_t column, struct mg_buffer *out)
{
	add_value(out, json_array_get(json_array_get(pairs, row), column), FIELD_PLAIN);
	return TABLE_LEFT;
}

static void
show_members(FILE *out, const json_t *object)
{
	json_auto_t *pairs = must(json_array());

	flatten(pairs, "", object);
	write_table(
	    &(struct table){ json_array_size(pairs), 2, member_cell, .source = pairs }, out);
}

void
show_json_text(const char *text, size_t length)
{
	MG_AUTO_BUFFER escaped = { 0 };
	size_t written = 0;

	for (size_t at = 0, size; at < length; at += size) {
		uint32_t c;

		size = 1;
		if ((unsigned char)text[at] < DELETE_CHARACTER)
			continue;
		size = mg_utf8_decode(text + at, length - at, &c);
		size += size == 0;
		escaped.length = 0;
		mg_text_escape(&escaped, text + at, size);
		if (escaped.length == size)
			continue;
		fwrite(text + written, 1, at - written, stdout);
		printf("\\u%04x", c);
		written = at + size;
	}
	fwrite(text + written, 1, length - written, stdout);
}

void
show_json(const json_t *value)
{
	char *text = must(json_dumps(value, JSON_INDENT(2) | JSON_ENCODE_ANY));

	progress_clear();
	show_json_text(text, strlen(text));
	putchar('\n');
	free(text);
}

void
show_list(const struct call *call, const struct field *fields, const json_t *rows)
{
	if (call_has(call, "json"))
		show_json(rows);
	else
		show_table(stdout, fields, rows);
}

void
show_object(const struct call *call, const json_t *object)
{
	if (call_has(call, "json"))
		show_json(object);
	else
		show_members(stdout, object);
}

struct ranked {
	json_t *row;
	const json_t *value;
	size_t position;
};

static int
compare_ranked(const void *left, const void *right, void *descending)
{
	const struct ranked *a = left, *b = right;
	double x = json_number_value(a->value), y = json_number_value(b->value);
	int order = (x > y) - (x < y);

	if (json_is_string(a->value) && json_is_string(b->value))
		order = strcmp(json_string_value(a->value), json_string_value(b->value));
	if (order == 0)
		return a->position < b->position ? -1 : 1;
	return *(bool *)descending ? -order : order;
}

void
rows_sort(json_t *rows, const char *key, bool descending)
{
	size_t i, count = json_array_size(rows);
	struct ranked *ranks = must(calloc(count + 1, sizeof *ranks));
	json_t *row;

	json_array_foreach(rows, i, row)
		ranks[i] = (struct ranked){ json_incref(row), json_object_get(row, key), i };
	qsort_r(ranks, count, sizeof *ranks, compare_ranked, &descending);
	for (i = 0; i < count; i++)
		json_array_set_new(rows, i, ranks[i].row);
	free(ranks);
}

json_t *
rows_reversed(const json_t *rows)
{
	json_t *reversed = must(json_array());

	for (size_t i = json_array_size(rows); i > 0; i--)
		if (json_array_append(reversed, json_array_get(rows, i - 1)) != 0)
			must(NULL);
	return reversed;
}
