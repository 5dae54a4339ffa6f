#include "tools/mgctl/shell/columns.h"

#include <math.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "protocol/api/json.h"
#include "protocol/text/lexer.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/terminal.h"

#define MOST_COLUMNS 2000 /* SQLite's limit */

/* By SQLite's rules for affinity, except that a date is no number. */
static const char table_sql[] =
    "SELECT name, \"notnull\", CASE WHEN type LIKE '%INT%' THEN 5 WHEN type LIKE 'BOOL%' THEN 6 "
    "WHEN type LIKE '%CHAR%' OR type LIKE '%CLOB%' OR type LIKE '%TEXT%' THEN 0 "
    "WHEN type LIKE '%BLOB%' THEN 3 WHEN type = '' OR type LIKE 'ANY' THEN 2 "
    "WHEN type LIKE '%REAL%' OR type LIKE '%FLOA%' OR type LIKE '%DOUB%' OR type LIKE 'NUM%' "
    "OR type LIKE 'DEC%' THEN 1 ELSE 4 END FROM pragma_table_info(?1)";
_Static_assert(COLUMN_NUMBER == 1 && COLUMN_ANY == 2 && COLUMN_BLOB == 3 && COLUMN_OTHER == 4 &&
	COLUMN_INTEGER == 5 && COLUMN_FLAG == 6,
    "see table_sql");

static struct column *
find_column(const struct columns *columns, const char *name)
{
	for (size_t i = 0; i < columns->count; i++)
		if (sqlite3_stricmp(columns->list[i].name, name) == 0)
			return &columns->list[i];
	return NULL;
}

static bool
read_header(struct columns *columns, const struct csv_row *row)
{
	if (row->filled > MOST_COLUMNS) {
		report_note("%s:%zu: there are over 2000 columns", columns->file->name, row->line);
		return false;
	}
	columns->list = must(calloc(row->filled, sizeof *columns->list));
	for (size_t i = 0; i < row->filled; i++) {
		const char *text = row->cells[i].bytes + strspn(row->cells[i].bytes, SPACE);
		int length = (int)strlen(text);
		char *name;

		while (length > 0 && strchr(SPACE, text[length - 1]) != NULL)
			length--;
		name = must(length > 0 ? sqlite3_mprintf("%.*s", length, text)
				       : sqlite3_mprintf("column%d", (int)i + 1));
		if (find_column(columns, name) != NULL) {
			report_note("%s:%zu: the header has \"%s\" twice", columns->file->name,
			    row->line, name);
			sqlite3_free(name);
			return false;
		}
		columns->list[columns->count++].name = name;
	}
	return true;
}

static bool
check_width(const struct columns *columns, const struct csv_row *row)
{
	if (row->count >= columns->count && row->filled <= columns->count)
		return true;
	report_note("%s:%zu: the row has %zu cell%s, but the header has %zu", columns->file->name,
	    row->line, row->count, plural(row->count), columns->count);
	if (!columns->has_rows && row->filled > columns->count)
		report_note("if that row is the header, add --header-line %zu", row->line);
	return false;
}

static bool
is_number_with_commas(const char *text)
{
	struct mgc_value value;

	return strchr(text, ',') != NULL &&
	    MIN(number_read(text, '.', &value), number_read(text, ',', &value)) < SPELLS_CODE;
}

/* Where cells are split at semicolons, 1,5 is likely a number, and 1.234 may be a thousand. */
static void
survey_cell(const struct columns *columns, struct column *column, const char *text, size_t line)
{
	struct mgc_value value, other;
	enum spelling spelling = number_read(text, columns->mark, &value), by_comma;

	if (columns->mark == '\0' && columns->file->separator == ';' &&
	    strpbrk(text, ".,") != NULL &&
	    (by_comma = number_read(text, ',', &other)) < SPELLS_CODE) {
		spelling = by_comma;
		if (column->doubtful_line == 0)
			column->doubtful_line = line;
	} else if (spelling == SPELLS_INTEGER) {
		column->long_integers |=
		    value.integer > MG_JSON_MAX_SAFE || value.integer < -MG_JSON_MAX_SAFE;
	}
	column->widest = MAX(column->widest, spelling);
	column->numbers +=
	    spelling == SPELLS_INTEGER || spelling == SPELLS_REAL || is_number_with_commas(text);
	if (spelling == SPELLS_TEXT && column->texts++ == 0)
		column->first_text_line = line;
}

static bool
survey_row(void *arg, const struct csv_row *row)
{
	struct columns *columns = arg;

	if (columns->list == NULL)
		return read_header(columns, row);
	if (interrupt_requested() || !check_width(columns, row))
		return false;
	for (size_t i = 0; i < columns->count; i++)
		survey_cell(columns, &columns->list[i], row->cells[i].bytes, row->line);
	columns->has_rows = true;
	return true;
}

static void
add_sql(struct mg_buffer *out, const char *format, const char *name)
{
	char *text = must(sqlite3_mprintf(format, name));

	must(mg_buffer_puts(out, text) ? out : NULL);
	sqlite3_free(text);
}

static void
plan_new_table(struct columns *columns, const char *table)
{
	add_sql(&columns->create, "CREATE TABLE \"%w\"(", table);
	for (struct column *column = columns->list; column < columns->list + columns->count;
	     column++) {
		bool real = column->widest == SPELLS_REAL && !column->long_integers;

		column->kind =
		    real || column->widest == SPELLS_INTEGER ? COLUMN_NUMBER : COLUMN_TEXT;
		if (column->texts > 0 && column->numbers >= column->texts)
			report_note(
			    "%s:%zu: \"%s\" has numbers, but this cell is none, so it is TEXT; if "
			    "commas are the cause, add --decimal-comma or --decimal-point",
			    columns->file->name, column->first_text_line, column->name);
		add_sql(
		    &columns->create, column > columns->list ? ", \"%w\"" : "\"%w\"", column->name);
		add_sql(&columns->create, " %s",
		    column->kind == COLUMN_TEXT ? "TEXT"
			: real                  ? "REAL"
						: "INTEGER");
	}
	add_sql(&columns->create, "%s", ");");
}

static bool
match_table(struct columns *columns, const struct mgc_table *rows, const char *table)
{
	for (size_t i = 0; i < rows->row_count; i++) {
		const struct mgc_value *row = rows->values + i * rows->column_count;
		struct column *column = find_column(columns, row[0].bytes);

		if (column == NULL)
			continue;
		column->known = true;
		column->required = row[1].integer != 0;
		column->kind = (enum column_kind)row[2].integer;
	}
	for (size_t i = 0; i < columns->count; i++)
		if (!columns->list[i].known) {
			report_note(
			    "%s has no column \"%s\"; the first row of %s must name its columns",
			    table, columns->list[i].name, columns->file->name);
			return false;
		}
	return true;
}

static bool
plan_insert(struct columns *columns, const char *table)
{
	add_sql(&columns->insert, "INSERT INTO \"%w\"", table);
	for (size_t i = 0; i < columns->count; i++) {
		const struct column *column = &columns->list[i];

		if (column->doubtful_line > 0 && column->kind != COLUMN_TEXT) {
			report_note("%s:%zu: the number in \"%s\" depends on the decimal mark; add "
				    "--decimal-comma or --decimal-point",
			    columns->file->name, column->doubtful_line, column->name);
			return false;
		}
		add_sql(&columns->insert, i > 0 ? ",\"%w\"" : "(\"%w\"", column->name);
	}
	for (size_t i = 0; i < columns->count; i++) {
		mg_buffer_puts(&columns->insert, i > 0 ? "," : ")VALUES(");
		if (columns->list[i].kind == COLUMN_BLOB)
			mg_buffer_printf(&columns->insert,
			    "coalesce(iif(?%1$zu GLOB '\\x*',unhex(substr(?%1$zu,3)),NULL),?%1$zu)",
			    i + 1);
		else
			mg_buffer_puts(&columns->insert, "?");
	}
	add_sql(&columns->insert, "%s", ")");
	return true;
}

bool
columns_plan(struct columns *columns, struct shell *shell, const char *table)
{
	const struct mgc_table *rows;

	if (!csv_walk(columns->file, survey_row, columns))
		return false;
	if (columns->count == 0) {
		report_note("%s is empty", columns->file->name);
		return false;
	}
	if ((rows = dot_ask(shell, table_sql, table)) == NULL)
		return false;
	if (rows->row_count == 0)
		plan_new_table(columns, table);
	return (rows->row_count == 0 || match_table(columns, rows, table)) &&
	    plan_insert(columns, table);
}

static bool
read_flag(const char *text, struct mgc_value *out)
{
	const char *word = text + strspn(text, SPACE);
	size_t length = strcspn(word, SPACE);
	struct mg_token token = { MG_TOKEN_WORD, word, length, false };

	*out = (struct mgc_value){ MGC_INTEGER, .integer = mg_token_is(token, "TRUE") };
	return (out->integer || mg_token_is(token, "FALSE")) &&
	    word[length + strspn(word + length, SPACE)] == '\0';
}

/* Returns NULL, or what the column takes in place of the cell. */
static const char *
convert(const struct columns *columns, const struct column *column, const struct mgc_value *cell,
    struct mgc_value *out)
{
	struct mgc_value number = { .type = MGC_NULL };
	enum spelling spelling;

	*out = *cell;
	if (column->kind == COLUMN_TEXT && column->required)
		out->type = MGC_TEXT;
	if (column->kind == COLUMN_OTHER && cell->length == 0)
		out->type = MGC_NULL;
	if (column->kind == COLUMN_TEXT || column->kind == COLUMN_BLOB ||
	    column->kind == COLUMN_OTHER)
		return NULL;
	spelling = number_read(cell->bytes, columns->mark, &number);
	if (column->kind != COLUMN_ANY || spelling == SPELLS_INTEGER || spelling == SPELLS_REAL)
		*out = number;
	if (column->kind == COLUMN_INTEGER && number.type == MGC_REAL &&
	    fabs(number.real) > (double)MG_JSON_MAX_SAFE)
		return "integers of 64 bits, with all their digits";
	if (column->kind == COLUMN_ANY || spelling != SPELLS_TEXT)
		return NULL;
	if (column->kind == COLUMN_FLAG)
		return read_flag(cell->bytes, out) ? NULL : "TRUE, FALSE or numbers";
	return "numbers";
}

bool
columns_convert(const struct columns *columns, const struct csv_row *row, struct mgc_value *out)
{
	if (!check_width(columns, row))
		return false;
	for (size_t i = 0; i < columns->count; i++) {
		const char *takes = convert(columns, &columns->list[i], &row->cells[i], &out[i]);

		if (takes == NULL)
			continue;
		report_note("%s:%zu: \"%s\" takes %s, not \"%.60s\"%s", columns->file->name,
		    row->line, columns->list[i].name, takes, row->cells[i].bytes,
		    strchr(row->cells[i].bytes, ',') != NULL && columns->mark == '\0'
			? "; add --decimal-comma or --decimal-point"
			: "");
		return false;
	}
	return true;
}

void
columns_free(struct columns *columns)
{
	for (size_t i = 0; i < columns->count; i++)
		sqlite3_free(columns->list[i].name);
	free(columns->list);
	mg_buffer_free(&columns->create);
	mg_buffer_free(&columns->insert);
}
