#include "tools/mgctl/sql/format.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/rows/number.h"
#include "protocol/text/hex.h"
#include "protocol/text/text.h"
#include "tools/mgctl/frame/progress.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/frame/table.h"
#include "tools/mgctl/frame/terminal.h"

enum mgc_format
output_wire_format(const struct output *output)
{
	if (output->format == FORMAT_JSON)
		return MGC_JSON;
	return output->format == FORMAT_ARROW ? MGC_ARROW : MGC_ROWS;
}

static void
add_hex(struct mg_buffer *out, const char *prefix, const struct mg_value *blob)
{
	mg_buffer_puts(out, prefix);
	mg_hex_append(out, blob->bytes, blob->length);
}

static bool
add_number(struct mg_buffer *out, const struct mg_value *value)
{
	char text[MG_NUMBER_SIZE], *end;

	if (value->type == MG_INTEGER)
		end = mg_integer_text(text, value->integer);
	else if (value->type != MG_REAL)
		return false;
	else if (isinf(value->real))
		end = stpcpy(text, value->real < 0 ? "-Infinity" : "Infinity");
	else
		end = mg_real_text(text, value->real);
	mg_buffer_add(out, text, (size_t)(end - text));
	return true;
}

/* Row 0 holds the names of the columns. */
static struct mg_value
value_at(const struct mg_table *table, size_t row, size_t column)
{
	const char *name = table->names[column];

	if (row == 0)
		return (struct mg_value){ MG_TEXT, .bytes = name, .length = strlen(name) };
	return table->cell(table->source, row - 1, column);
}

static enum table_align
table_cell(const void *table, size_t row, size_t column, struct mg_buffer *out)
{
	struct mg_value value = value_at(table, row, column);

	if (add_number(out, &value))
		return TABLE_RIGHT;
	if (value.type == MG_TEXT) {
		mg_buffer_add(out, value.bytes, value.length);
	} else if (value.type == MG_BLOB) {
		add_hex(out, "x'", &value);
		mg_buffer_puts(out, "'");
	} else {
		mg_buffer_puts(out, "NULL");
	}
	return TABLE_LEFT;
}

static bool
write_table(const struct mg_table *rows)
{
	struct table table = { rows->rows + 1, rows->columns, table_cell, rows, true,
		interrupt_requested };

	if (!table_write(&table, stdout))
		return false;
	if (isatty(STDOUT_FILENO))
		printf("(%zu row%s)\n", rows->rows, plural(rows->rows));
	return true;
}

struct csv {
	struct mg_buffer record, escaped;
	bool exact, on_terminal;
	size_t formulas; /* that were escaped */
};

static bool
spells_number(const char *text)
{
	char *end;

	(void)strtod(text, &end);
	return *end == '\0';
}

/* A spreadsheet reads -5 and -1,200.50% as numbers, but not all that strtod() does, such as -inf.
 */
static bool
spells_signed_number(const char *text, size_t length)
{
	return 1 + strspn(text + 1, "0123456789.,%") == length ||
	    (strspn(text, "0123456789+-.eE") == length && spells_number(text));
}

/* Spreadsheets may trim blanks first, and some take the full-width signs for the plain ones. */
static bool
spells_formula(const char *text, size_t length)
{
	size_t size = 0;
	uint32_t c = 0;

	while (length > 0 && (size = mg_utf8_decode(text, length, &c)) > 0 && mg_unicode_blank(c)) {
		text += size;
		length -= size;
	}
	if (length <= size) /* a sign alone is text */
		return false;
	if (c == '+' || c == '-')
		return !spells_signed_number(text, length);
	return c == '=' || c == '@' || c == u'\uff1d' || c == u'\uff20' || c == u'\uff0b' ||
	    c == u'\uff0d';
}

/* Quotes also tell text from NULL, a number or a blob of the same spelling, and keep it whole in
 * a spreadsheet that splits at semicolons and tabs too. */
static void
add_csv_text(struct csv *csv, const char *text, size_t length)
{
	bool formula = spells_formula(text, length);
	bool quoted =
	    formula || spells_number(text) || *text == '\\' || strcspn(text, "\",;\t\r\n") < length;
	const char *end = text + length;

	mg_buffer_puts(&csv->record, quoted ? "\"" : "");
	if (formula && !csv->exact) {
		mg_buffer_puts(&csv->record, "'");
		csv->formulas++;
	}
	for (const char *quote; (quote = memchr(text, '"', (size_t)(end - text))) != NULL;
	     text = quote + 1) {
		mg_buffer_add(&csv->record, text, (size_t)(quote - text));
		mg_buffer_puts(&csv->record, "\"\"");
	}
	mg_buffer_add(&csv->record, text, (size_t)(end - text));
	mg_buffer_puts(&csv->record, quoted ? "\"" : "");
}

static bool
write_csv_record(struct csv *csv, const struct mg_table *table, size_t row)
{
	struct mg_buffer *out = csv->on_terminal ? &csv->escaped : &csv->record;

	csv->record.length = csv->escaped.length = 0;
	for (size_t column = 0; column < table->columns; column++) {
		struct mg_value value = value_at(table, row, column);

		mg_buffer_puts(&csv->record, column > 0 ? "," : "");
		if (value.type == MG_TEXT)
			add_csv_text(csv, value.bytes, value.length);
		else if (value.type == MG_BLOB)
			add_hex(&csv->record, "\\x", &value);
		else
			add_number(&csv->record, &value);
	}
	if (csv->on_terminal)
		mg_text_escape(&csv->escaped, csv->record.data, csv->record.length);
	if (!mg_buffer_puts(out, "\r\n") || csv->record.failed)
		return false;
	fwrite(out->data, 1, out->length, stdout);
	return true;
}

static bool
write_csv(const struct output *output, const struct mg_table *table)
{
	struct csv csv = { .exact = output->exact, .on_terminal = isatty(STDOUT_FILENO) };
	bool ok = true;

	for (size_t row = 0; ok && row <= table->rows && !ferror(stdout) && !interrupt_requested();
	     row++)
		ok = write_csv_record(&csv, table, row);
	if (csv.formulas > 0)
		report_note("put ' before %zu value%s that a spreadsheet would run; "
			    "--exact gives the stored bytes",
		    csv.formulas, plural(csv.formulas));
	mg_buffer_free(&csv.record);
	mg_buffer_free(&csv.escaped);
	return ok;
}

struct encoded {
	struct mg_sink sink;
	bool json;
};

static bool
write_encoded(void *arg)
{
	struct encoded *out = arg;
	struct mg_buffer *held = &out->sink.buffer;
	size_t whole = held->length;

	/* JSON is escaped by character, so one that may be cut waits for its end. */
	while (out->json && whole > 0 && (held->data[whole - 1] & 0x80) && held->length - whole < 4)
		if ((held->data[--whole] & 0xc0) == 0xc0)
			break;
	if (out->json)
		show_json_text(held->data, whole);
	else
		fwrite(held->data, 1, whole, stdout);
	memmove(held->data, held->data + whole, held->length -= whole);
	return !ferror(stdout) && !interrupt_requested();
}

static bool
encode(const struct output *output, const struct mg_table *table)
{
	struct encoded out = { { .drain = write_encoded, .arg = &out, .mark = MG_SINK_PIECE },
		output->format == FORMAT_JSON };
	bool ok = mg_table_put(&out.sink, out.json ? MG_FORMAT_JSON : MG_FORMAT_ARROW, table);

	if (ok && write_encoded(&out) && out.json)
		putchar('\n');
	else if (!ok && !out.sink.drain_failed)
		report_note(
		    "the result has text that is not UTF-8, or memory ran out; try --format csv");
	mg_buffer_free(&out.sink.buffer);
	return ok;
}

bool
output_table(const struct output *output, const struct mg_table *table)
{
	bool ok;

	progress_clear();
	if (output->format == FORMAT_JSON || output->format == FORMAT_ARROW)
		ok = encode(output, table);
	else if (!(ok = output->format == FORMAT_CSV ? write_csv(output, table)
						     : write_table(table)))
		report_note("out of memory while printing the result");
	return print_flush() && ok;
}

static struct mg_value
result_cell(void *source, size_t row, size_t column)
{
	const struct mgc_table *table = source;
	const struct mgc_value *value = &table->values[row * table->column_count + column];

	/* The two have the same types, and the integer covers all that a value can hold. */
	return (struct mg_value){ (enum mg_type)value->type, .integer = value->integer,
		.length = value->length };
}

static bool
output_rows(const struct output *output, const struct mgc_table *rows)
{
	const char **names = (const char **)calloc(rows->column_count, sizeof *names);
	bool ok;

	if (names == NULL) {
		report_note("out of memory while printing the result");
		return false;
	}
	for (size_t i = 0; i < rows->column_count; i++)
		names[i] = rows->columns[i].name;
	ok = output_table(output,
	    &(struct mg_table){
		names, rows->column_count, rows->row_count, result_cell, (void *)rows });
	free((void *)names);
	return ok;
}

bool
output_result(const struct output *output, const struct mgc_result *result)
{
	const struct mgc_table *table = result->table_count > 0 ? result->tables : NULL;

	progress_clear();
	if (output->format == FORMAT_ARROW) {
		fwrite(result->body, 1, result->body_length, stdout);
	} else if (output->format == FORMAT_JSON) {
		show_json_text(result->body, result->body_length);
		putchar('\n');
	} else if (table != NULL && table->column_count > 0) {
		return output_rows(output, table);
	} else if (table != NULL && isatty(STDOUT_FILENO) && table->rows_changed > 0) {
		printf("OK, %" PRId64 " row%s changed\n", table->rows_changed,
		    plural((uint64_t)table->rows_changed));
	} else if (isatty(STDOUT_FILENO)) {
		puts("OK");
	}
	return print_flush();
}
