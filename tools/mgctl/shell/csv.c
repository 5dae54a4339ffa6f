#include "tools/mgctl/shell/csv.h"

#include <csv.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "protocol/text/text.h"
#include "tools/mgctl/frame/report.h"

#define CHUNK_SIZE 65536
#define MOST_ROW_BYTES (64 << 20)
#define MOST_CELLS 32768
#define PROBED_ROWS 30

struct walk {
	const struct csv_file *file;
	bool (*see)(void *arg, const struct csv_row *);
	void *arg;
	struct mg_buffer cells, text;
	size_t line, row_line, filled;
	int64_t offset;
	bool stopped;
	const char *flaw;
};

static void
on_cell(void *bytes, size_t length, void *arg)
{
	struct walk *walk = arg;
	struct mgc_value cell = { .type = bytes != NULL ? MGC_TEXT : MGC_NULL,
		.length = (uint32_t)length };

	if (walk->cells.length == MOST_CELLS * sizeof cell) {
		walk->flaw = "the row has too many cells";
		return;
	}
	mg_buffer_add(&walk->text, bytes, length);
	mg_buffer_add(&walk->text, "", 1);
	mg_buffer_add(&walk->cells, &cell, sizeof cell);
	if (length > 0)
		walk->filled = walk->cells.length / sizeof cell;
}

static void
on_row_end(int end, void *arg)
{
	struct walk *walk = arg;
	struct mgc_value *cells = (struct mgc_value *)walk->cells.data;
	struct csv_row row = { cells, walk->cells.length / sizeof *cells, walk->filled,
		walk->row_line, walk->offset };
	const char *text = walk->text.data;

	(void)end;
	must(walk->cells.failed || walk->text.failed ? NULL : walk);
	for (size_t i = 0; i < row.count; text += cells[i++].length + 1) {
		cells[i].bytes = text;
		if (strlen(text) != cells[i].length || !mg_utf8_valid(text, cells[i].length))
			walk->flaw = "this is not UTF-8; save the file as CSV UTF-8, or use iconv";
	}
	if (walk->flaw != NULL)
		return;
	/* A line of blanks is no row. */
	if (row.count == 1 && cells->bytes[strspn(cells->bytes, " \t")] == '\0')
		row.filled = 0;
	if (!walk->stopped && row.filled > 0 && row.line >= walk->file->header_line)
		walk->stopped = !walk->see(walk->arg, &row);
	walk->cells.length = walk->text.length = walk->filled = walk->row_line = 0;
}

static int
nothing_is_space(unsigned char byte)
{
	(void)byte;
	return false;
}

/* A line at a time, so that each row knows where it began. */
static void
parse_chunk(
    struct walk *walk, struct csv_parser *parser, const char *at, const char *end, char *last)
{
	while (at < end && !walk->stopped && walk->flaw == NULL) {
		const char *stop = at;

		while (stop < end - 1 && *stop != '\n' && *stop != '\r')
			stop++;
		if (walk->row_line == 0 && *at != '\n' && *at != '\r')
			walk->row_line = walk->line;
		walk->offset += ++stop - at;
		if (csv_parse(parser, at, (size_t)(stop - at), on_cell, on_row_end, walk) !=
			(size_t)(stop - at) &&
		    walk->flaw == NULL)
			walk->flaw = "a quote is out of place; inside a quoted cell, write two";
		if (walk->text.length + csv_get_buffer_size(parser) > MOST_ROW_BYTES)
			walk->flaw = "the row is over 64MiB; is a closing quote missing?";
		walk->line +=
		    stop[-1] == '\r' || (stop[-1] == '\n' && (stop - at > 1 || *last != '\r'));
		*last = stop[-1];
		at = stop;
	}
}

/* Says nothing: the walk has the flaw, if there is one. */
static void
walk_rows(struct walk *walk)
{
	FILE *stream = walk->file->stream;
	char chunk[CHUNK_SIZE], last = '\0';
	struct csv_parser parser;
	size_t got;

	csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_EMPTY_IS_NULL);
	csv_set_delim(&parser, (unsigned char)walk->file->separator);
	if (!walk->file->spaced)
		csv_set_space_func(&parser, nothing_is_space);
	csv_set_blk_size(&parser, CHUNK_SIZE);
	rewind(stream);
	walk->line = 1;
	while (!walk->stopped && walk->flaw == NULL &&
	    (got = fread(chunk, 1, sizeof chunk, stream)) > 0)
		parse_chunk(walk, &parser,
		    chunk + (walk->offset == 0 ? mg_bom_length(chunk, got) : 0), chunk + got,
		    &last);
	if (ferror(stream))
		walk->flaw = strerror(errno);
	if (!walk->stopped && walk->flaw == NULL &&
	    csv_fini(&parser, on_cell, on_row_end, walk) != 0)
		walk->flaw = "a quote is never closed";
	csv_free(&parser);
	mg_buffer_free(&walk->cells);
	mg_buffer_free(&walk->text);
}

bool
csv_walk(struct csv_file *file, bool (*see)(void *, const struct csv_row *), void *arg)
{
	struct walk walk = { file, see, .arg = arg };

	walk_rows(&walk);
	if (walk.flaw != NULL)
		report_note("%s:%zu: %s", file->name, walk.row_line, walk.flaw);
	return walk.flaw == NULL && !walk.stopped;
}

/* How well the first rows fit a separator. A row with one cell filled is a title, if the header
 * comes after it. */
struct probe {
	size_t rows, titles, fitting, header_line, width;
	size_t bare_line; /* of the last title, if it could as well be the header of one column */
	bool spaced;
};

static bool
probe_row(void *arg, const struct csv_row *row)
{
	struct probe *probe = arg;

	if (probe->width == 0 && row->filled > 1) {
		probe->header_line = row->line;
		probe->width = row->count;
		probe->spaced = true;
		for (size_t i = 1; i < row->filled; i++)
			probe->spaced &= *row->cells[i].bytes == ' ';
	}
	if (probe->width == 0) {
		probe->titles++;
		probe->bare_line = row->count == 1 && *row->cells->bytes != '#' ? row->line : 0;
	}
	probe->fitting += row->count == probe->width;
	return ++probe->rows < PROBED_ROWS;
}

/* In a file of one column, a few cells may hold a separator. So titles must be the exception. */
static bool
find_layout(struct csv_file *file, const char *separators)
{
	struct probe best = { 0 };
	char chosen = *separators;
	bool given = file->header_line > 0;

	for (const char *separator = separators; *separator != '\0'; separator++) {
		struct probe probe = { 0 };

		file->separator = *separator;
		walk_rows(&(struct walk){ file, probe_row, .arg = &probe });
		if (given && probe.width == 0 && best.width == 0)
			chosen = *separator;
		if (probe.titles > 0 &&
		    (given || probe.fitting < 2 || probe.titles + probe.fitting < probe.rows))
			continue;
		if (probe.fitting > best.fitting ||
		    (probe.fitting == best.fitting && probe.width > best.width)) {
			best = probe;
			chosen = *separator;
		}
	}
	file->separator = chosen;
	file->spaced = best.spaced;
	if (given)
		return true;
	file->header_line = best.header_line;
	if (best.bare_line > 0 && best.bare_line + 1 == best.header_line) {
		report_note(
		    "%s: line %zu is a title, or the header of one column; add --header-line %zu "
		    "or %zu",
		    file->name, best.bare_line, best.header_line, best.bare_line);
		return false;
	}
	if (best.titles > 0)
		report_note("%s: the header is on line %zu; the titles above it are left out",
		    file->name, best.header_line);
	return true;
}

bool
csv_open(struct csv_file *file, const char *path, char separator, size_t header_line)
{
	struct stat status;

	*file = (struct csv_file){ .name = path, .header_line = header_line };
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
		report_note("%s is not a plain file, which an import reads more than once", path);
		return false;
	}
	if ((file->stream = fopen(path, "re")) == NULL) {
		report_note("could not read %s: %s", path, strerror(errno));
		return false;
	}
	file->size = status.st_size;
	return find_layout(file, separator != '\0' ? (const char[]){ separator, '\0' } : ",;\t|");
}

void
csv_close(struct csv_file *file)
{
	if (file->stream != NULL)
		fclose(file->stream);
}
