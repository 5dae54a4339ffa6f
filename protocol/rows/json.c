#include "protocol/rows/json.h"

#include <math.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "protocol/rows/number.h"
#include "protocol/rows/scan.h"

#define MAX_WHOLE_REAL 0x1p53

static const char hex_digits[] = "0123456789abcdef";

static inline bool
needs_escape(uint64_t word)
{
	return mg_word_has_below(word, ' ') | mg_word_has_below(word ^ MG_EACH_BYTE('"'), 1) |
	    mg_word_has_below(word ^ MG_EACH_BYTE('\\'), 1);
}

static inline bool
is_not_plain(uint64_t word)
{
	return needs_escape(word) | mg_word_has_non_ascii(word);
}

static void
put_escape(struct mg_sink *sink, unsigned char c)
{
	static const char letters[UINT8_MAX + 1] = { ['"'] = '"',
		['\\'] = '\\',
		['\b'] = 'b',
		['\f'] = 'f',
		['\n'] = 'n',
		['\r'] = 'r',
		['\t'] = 't' };

	if (letters[c] != '\0')
		mg_sink_add(sink, (char[]){ '\\', letters[c] }, 2);
	else
		mg_sink_add(sink,
		    (char[]){ '\\', 'u', '0', '0', hex_digits[c >> 4], hex_digits[c & 0xf] }, 6);
}

bool
mg_json_put_string(struct mg_sink *sink, const char *text, size_t length)
{
	size_t at = mg_scan(text, length, is_not_plain);

	if (at < length && !mg_scan_utf8(text + at, length - at))
		return false;
	mg_sink_puts(sink, "\"");
	mg_sink_add(sink, text, at);
	while (at < length && !sink->buffer.failed) {
		size_t run = mg_scan(text + at, length - at, needs_escape);

		mg_sink_add(sink, text + at, run);
		at += run;
		if (at < length)
			put_escape(sink, (unsigned char)text[at++]);
	}
	mg_sink_puts(sink, "\"");
	return true;
}

static void
put_hex(struct mg_sink *sink, const struct mg_value *value)
{
	const unsigned char *bytes = (const unsigned char *)value->bytes;

	for (size_t at = 0; at < value->length;) {
		size_t left = value->length - at;
		size_t piece = left < MG_SINK_PIECE / 2 ? left : MG_SINK_PIECE / 2;
		char *out = mg_sink_room(sink, 2 * piece);

		if (out == NULL)
			return;
		for (size_t end = at + piece; at < end; at++) {
			unsigned byte = bytes[at];

			*out++ = hex_digits[byte >> 4];
			*out++ = hex_digits[byte & 0xf];
		}
		mg_sink_wrote(sink, out);
	}
}

static inline void
put_integer(struct mg_sink *sink, int64_t integer)
{
	char *out = mg_sink_room(sink, MG_NUMBER_SIZE);

	if (out != NULL)
		mg_sink_wrote(sink, mg_integer_text(out, integer));
}

static inline void
put_finite(struct mg_sink *sink, double real)
{
	char *out = mg_sink_room(sink, MG_NUMBER_SIZE);

	if (out != NULL)
		mg_sink_wrote(sink, mg_real_text(out, real));
}

/* A value's spelling inside a string, which the typed notation wraps in an object with a tag. */
static void
put_quoted(struct mg_sink *sink, const struct mg_value *value, enum mg_notation notation)
{
	static const char *const tags[] = { [MG_INTEGER] = "{\"int\":\"",
		[MG_REAL] = "{\"real\":\"",
		[MG_TEXT] = "{\"text\":\"",
		[MG_BLOB] = "{\"blob\":\"" };
	bool tagged = notation == MG_NOTATION_TYPED;

	mg_sink_puts(sink, tagged ? tags[value->type] : "\"");
	if (value->type == MG_INTEGER)
		put_integer(sink, value->integer);
	else if (value->type != MG_REAL)
		put_hex(sink, value);
	else if (isfinite(value->real))
		put_finite(sink, value->real);
	else
		mg_sink_puts(sink, value->real < 0 ? "-Infinity" : "Infinity");
	mg_sink_puts(sink, tagged ? "\"}" : "\"");
}

/* Clients check a page's length by encoding its rows again, and languages differ in how they write
 * whole reals and exponents. So a whole real is sent as an integer, and one that needs an exponent
 * as a string. */
static void
put_page_real(struct mg_sink *sink, const struct mg_value *value)
{
	double size = fabs(value->real);

	if (size <= MAX_WHOLE_REAL && (double)(int64_t)size == size)
		put_integer(sink, (int64_t)value->real);
	else if (size < MAX_WHOLE_REAL && size >= MG_REAL_MIN_PLAIN)
		put_finite(sink, value->real);
	else
		put_quoted(sink, value, MG_NOTATION_PAGE);
}

/* Returns false for text that is not UTF-8, which only the typed notation carries. */
static inline bool
put_value(struct mg_sink *sink, const struct mg_value *value, enum mg_notation notation)
{
	switch (value->type) {
	case MG_NULL:
		mg_sink_puts(sink, "null");
		return true;
	case MG_INTEGER:
		if (notation == MG_NOTATION_TYPED &&
		    (value->integer > MG_JSON_MAX_SAFE || value->integer < -MG_JSON_MAX_SAFE))
			break;
		put_integer(sink, value->integer);
		return true;
	case MG_REAL:
		if (!isfinite(value->real))
			break;
		if (notation == MG_NOTATION_PAGE)
			put_page_real(sink, value);
		else
			put_finite(sink, value->real);
		return true;
	case MG_TEXT:
		if (mg_json_put_string(sink, value->bytes, value->length))
			return true;
		if (notation != MG_NOTATION_TYPED)
			return false;
		break;
	case MG_BLOB:
		break;
	}
	put_quoted(sink, value, notation);
	return true;
}

void
mg_json_put_name(struct mg_sink *sink, const char *name)
{
	if (name != NULL)
		mg_json_put_string(sink, name, strlen(name));
	else
		mg_sink_puts(sink, "null");
}

bool
mg_json_rows_init(
    struct mg_json_rows *rows, const struct mg_columns *columns, enum mg_notation notation)
{
	struct mg_sink punctuation = { .mark = SIZE_MAX };
	bool keyed = notation != MG_NOTATION_TYPED;

	*rows = (struct mg_json_rows){ .notation = notation, .columns = columns->count };
	if ((rows->starts = calloc(columns->count + 2, sizeof *rows->starts)) == NULL)
		return false;
	mg_sink_puts(&punctuation, keyed ? "{" : "[");
	for (size_t i = 0; i < columns->count; i++) {
		if (i > 0)
			mg_sink_puts(&punctuation, ",");
		if (keyed) {
			mg_json_put_name(&punctuation, columns->list[i].name);
			mg_sink_puts(&punctuation, ":");
		}
		rows->starts[i + 1] = punctuation.buffer.length;
	}
	mg_sink_puts(&punctuation, keyed ? "}" : "]");
	rows->starts[columns->count + 1] = punctuation.buffer.length;
	rows->punctuation = punctuation.buffer;
	return !rows->punctuation.failed;
}

static inline void
put_punctuation(struct mg_sink *sink, const struct mg_json_rows *rows, size_t i)
{
	mg_sink_add(
	    sink, rows->punctuation.data + rows->starts[i], rows->starts[i + 1] - rows->starts[i]);
}

size_t
mg_json_put_row(struct mg_sink *sink, const struct mg_json_rows *rows, const struct mg_value *cells)
{
	for (size_t i = 0; i < rows->columns; i++) {
		put_punctuation(sink, rows, i);
		if (!put_value(sink, &cells[i], rows->notation))
			return i;
	}
	put_punctuation(sink, rows, rows->columns);
	return rows->columns;
}

void
mg_json_rows_free(struct mg_json_rows *rows)
{
	mg_buffer_free(&rows->punctuation);
	free(rows->starts);
	rows->starts = NULL;
}

void
mg_json_put_columns(struct mg_sink *sink, const struct mg_columns *columns, const char *type_key)
{
	mg_sink_puts(sink, "[");
	for (size_t i = 0; i < columns->count; i++) {
		mg_sink_puts(sink, i > 0 ? ",{\"name\":" : "{\"name\":");
		mg_json_put_name(sink, columns->list[i].name);
		mg_sink_puts(sink, ",\"");
		mg_sink_puts(sink, type_key);
		mg_sink_puts(sink, "\":");
		mg_json_put_name(sink, columns->list[i].declared);
		mg_sink_puts(sink, "}");
	}
	mg_sink_puts(sink, "]");
}

void
mg_json_open_typed(struct mg_sink *sink, const struct mg_columns *columns)
{
	mg_sink_puts(sink, "\"columns\":");
	mg_json_put_columns(sink, columns, "type");
	mg_sink_puts(sink, ",\"rows\":[");
}

void
mg_json_close_typed(struct mg_sink *sink, int64_t rows_changed, const int64_t *last_insert_rowid)
{
	struct mg_value rowid = { .type = MG_NULL };

	if (last_insert_rowid != NULL)
		rowid = (struct mg_value){ .type = MG_INTEGER, .integer = *last_insert_rowid };
	mg_sink_puts(sink, "],\"rows_changed\":");
	put_integer(sink, rows_changed);
	mg_sink_puts(sink, ",\"last_insert_rowid\":");
	put_value(sink, &rowid, MG_NOTATION_TYPED);
}
