#include "tools/mgctl/frame/table.h"

#include <stdlib.h>

#include "tools/mgctl/frame/display.h"

/* A wider cell sticks out, or one long value would pad every other row to its size. */
#define MAX_ALIGNED_WIDTH 120

struct layout {
	const struct table *table;
	size_t *widths;
	bool *right; /* a heading follows the last cell of its column */
	struct mg_buffer raw, text; /* the cell last loaded */
	size_t width;
};

static enum table_align
load(struct layout *layout, size_t row, size_t column)
{
	enum table_align align;

	layout->raw.length = layout->text.length = 0;
	align = layout->table->cell(layout->table->source, row, column, &layout->raw);
	mg_text_escape(&layout->text, layout->raw.data, layout->raw.length);
	layout->width = display_width(layout->text.data, layout->text.length);
	return align;
}

static void
measure_row(struct layout *layout, size_t row)
{
	for (size_t column = 0; column < layout->table->columns; column++) {
		layout->right[column] = load(layout, row, column) == TABLE_RIGHT;
		if (layout->width > layout->widths[column] && layout->width <= MAX_ALIGNED_WIDTH)
			layout->widths[column] = layout->width;
	}
}

static void
repeat(FILE *out, char c, size_t count)
{
	while (count-- > 0)
		putc_unlocked(c, out);
}

/* Spaces are owed until something follows them, so no line ends in padding. */
static void
write_row(struct layout *layout, size_t row, FILE *out)
{
	size_t owed = 0;

	for (size_t column = 0; column < layout->table->columns; column++) {
		bool right = load(layout, row, column) == TABLE_RIGHT;
		size_t room = layout->widths[column];
		size_t padding = room > layout->width ? room - layout->width : 0;

		if (row == 0)
			right = layout->right[column];
		if (column > 0 && layout->table->ruled) {
			repeat(out, ' ', owed + 1);
			putc_unlocked('|', out);
			owed = 1;
		} else if (column > 0) {
			owed += 2;
		}
		owed += right ? padding : 0;
		if (layout->text.length > 0) {
			repeat(out, ' ', owed);
			fwrite_unlocked(layout->text.data, 1, layout->text.length, out);
			owed = 0;
		}
		owed += right ? 0 : padding;
	}
	putc_unlocked('\n', out);
}

static void
write_rule(const struct layout *layout, FILE *out)
{
	for (size_t column = 0; column < layout->table->columns; column++) {
		fputs(column > 0 ? "-+-" : "", out);
		repeat(out, '-', layout->widths[column]);
	}
	fputc('\n', out);
}

bool
table_write(const struct table *table, FILE *out)
{
	struct layout layout = { .table = table,
		.widths = calloc(table->columns + 1, sizeof *layout.widths),
		.right = calloc(table->columns + 1, sizeof *layout.right) };
	bool ok = layout.widths != NULL && layout.right != NULL;

	for (size_t row = 0; ok && row < table->rows; row++)
		measure_row(&layout, row);
	/* The buffers have now grown to the largest cell, so printing cannot run out half way. */
	ok = ok && !layout.raw.failed && !layout.text.failed;
	for (size_t row = 0; ok && row < table->rows && !ferror_unlocked(out); row++) {
		if (table->stop != NULL && table->stop())
			break;
		write_row(&layout, row, out);
		if (row == 0 && table->ruled)
			write_rule(&layout, out);
	}
	free(layout.widths);
	free(layout.right);
	mg_buffer_free(&layout.raw);
	mg_buffer_free(&layout.text);
	return ok;
}
