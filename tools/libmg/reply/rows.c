#include "tools/libmg/reply/rows.h"

#include <string.h>

#include "protocol/count.h"
#include "tools/libmg/transport/exchange.h"

/* A table whose members are still arriving, in any order. */
struct draft {
	struct mgc_table table;
	size_t width; /* of its rows */
	unsigned seen; /* a bit for each member */
};

typedef bool member_fn(struct rows *, struct scan *, struct draft *);

/* Calls read for each element of an array. */
static inline bool
each(struct rows *rows, struct scan *scan, struct draft *draft, member_fn *read)
{
	if (!scan_take(scan, '['))
		return false;
	if (scan_take(scan, ']'))
		return true;
	do {
		if (!read(rows, scan, draft) || !scan_may_go_on(scan))
			return false;
	} while (scan_take(scan, ','));
	return scan_take(scan, ']');
}

static bool
read_cell(struct rows *rows, struct scan *scan, struct draft *draft)
{
	struct mg_buffer *values = &rows->values;

	(void)draft;
	if (values->capacity - values->length <= sizeof(struct mgc_value) &&
	    mg_buffer_reserve(values, sizeof(struct mgc_value)) == NULL)
		return false;
	values->length += sizeof(struct mgc_value);
	return scan_value(scan, (struct mgc_value *)(values->data + values->length) - 1);
}

static bool
read_row(struct rows *rows, struct scan *scan, struct draft *draft)
{
	size_t before = rows->values.length, width;

	if (!each(rows, scan, draft, read_cell))
		return false;
	width = (rows->values.length - before) / sizeof(struct mgc_value);
	if (draft->table.row_count++ == 0)
		draft->width = width;
	return width == draft->width;
}

static bool
read_rows(struct rows *rows, struct scan *scan, struct draft *draft)
{
	return each(rows, scan, draft, read_row);
}

static bool
read_column(struct rows *rows, struct scan *scan, struct draft *draft)
{
	struct mgc_column column = { 0 };
	bool has_type = false;
	struct mgc_value value;
	const char *key;
	size_t count;

	if (!scan_take(scan, '{'))
		return false;
	do {
		if (!scan_key(scan, &key))
			return false;
		if (strcmp(key, "name") == 0) {
			if (column.name != NULL || !scan_value(scan, &value) ||
			    value.type != MGC_TEXT)
				return false;
			column.name = value.bytes;
		} else if (strcmp(key, "type") == 0) {
			if (has_type || !scan_value(scan, &value) ||
			    (value.type != MGC_TEXT && value.type != MGC_NULL))
				return false;
			has_type = true;
			column.type = value.type == MGC_TEXT ? value.bytes : NULL;
		} else if (!scan_skip(scan, &count)) {
			return false;
		}
	} while (scan_take(scan, ','));
	draft->table.column_count++;
	return column.name != NULL && has_type && scan_take(scan, '}') &&
	    mg_buffer_add(&rows->columns, &column, sizeof column);
}

static bool
read_columns(struct rows *rows, struct scan *scan, struct draft *draft)
{
	return each(rows, scan, draft, read_column);
}

static bool
read_rows_changed(struct rows *rows, struct scan *scan, struct draft *draft)
{
	struct mgc_value value;

	(void)rows;
	if (!scan_value(scan, &value) || value.type != MGC_INTEGER)
		return false;
	draft->table.rows_changed = value.integer;
	return value.integer >= 0;
}

static bool
read_rowid(struct rows *rows, struct scan *scan, struct draft *draft)
{
	struct mgc_value value;

	(void)rows;
	if (!scan_value(scan, &value))
		return false;
	draft->table.inserted = value.type == MGC_INTEGER;
	draft->table.last_insert_rowid = draft->table.inserted ? value.integer : 0;
	return draft->table.inserted || value.type == MGC_NULL;
}

static const struct {
	const char *key;
	member_fn *read;
} members[] = {
	{ "columns", read_columns },
	{ "rows", read_rows },
	{ "rows_changed", read_rows_changed },
	{ "last_insert_rowid", read_rowid },
};
#define MEMBER_COUNT MG_COUNT(members)
#define COLUMNS_AND_ROWS 3U /* all that a page has */
#define ALL_MEMBERS ((1U << MEMBER_COUNT) - 1)

static size_t
find_member(const char *key)
{
	size_t i = 0;

	while (i < MEMBER_COUNT && strcmp(key, members[i].key) != 0)
		i++;
	return i;
}

static bool
read_member(struct rows *rows, struct scan *scan, struct draft *draft, size_t member)
{
	size_t count;

	if (member == MEMBER_COUNT)
		return scan_skip(scan, &count);
	if ((draft->seen & 1U << member) != 0)
		return false;
	draft->seen |= 1U << member;
	return members[member].read(rows, scan, draft);
}

static bool
add_table(struct rows *rows, const struct draft *draft)
{
	return (draft->seen == ALL_MEMBERS || draft->seen == COLUMNS_AND_ROWS) &&
	    (draft->table.row_count == 0 || draft->width == draft->table.column_count) &&
	    mg_buffer_add(&rows->tables, &draft->table, sizeof draft->table);
}

static bool
read_result(struct rows *rows, struct scan *scan, struct draft *outer)
{
	struct draft draft = { 0 };
	const char *key;

	(void)outer;
	if (!scan_take(scan, '{'))
		return false;
	do {
		if (!scan_key(scan, &key) || !read_member(rows, scan, &draft, find_member(key)))
			return false;
	} while (scan_take(scan, ','));
	return scan_take(scan, '}') && add_table(rows, &draft);
}

static bool
read_raw_rows(struct rows *rows, struct scan *scan)
{
	if (rows->raw != NULL || scan_peek(scan) != '[')
		return false;
	rows->raw = scan->at;
	if (!scan_skip(scan, &rows->raw_count))
		return false;
	rows->raw_length = (size_t)(scan->at - rows->raw);
	return true;
}

/* The budget is what is left of the most that all control members may take. */
static bool
read_control(json_t *control, const char *key, struct scan *scan, size_t *budget)
{
	const char *start = scan->at;
	size_t count, length;

	if (json_object_get(control, key) != NULL || !scan_skip(scan, &count))
		return false;
	length = (size_t)(scan->at - start);
	if (length + strlen(key) > *budget)
		return false;
	*budget -= length + strlen(key);
	return json_object_set_new(control, key,
		   json_loadb(start, length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, NULL)) == 0;
}

static bool
read_members(struct rows *rows, struct scan *scan, bool typed, json_t *control)
{
	size_t budget = CONTROL_LIMIT;
	struct draft draft = { 0 };
	const char *key;
	bool valid;

	do {
		if (!scan_key(scan, &key))
			return false;
		if (typed && find_member(key) < MEMBER_COUNT) {
			valid = read_member(rows, scan, &draft, find_member(key));
		} else if (typed && strcmp(key, "results") == 0) {
			valid = !rows->listed && each(rows, scan, NULL, read_result);
			rows->listed = true;
		} else if (strcmp(key, "rows") == 0) {
			valid = read_raw_rows(rows, scan);
		} else {
			valid = read_control(control, key, scan, &budget);
		}
	} while (valid && scan_take(scan, ','));
	return valid && (draft.seen == 0 || (!rows->listed && add_table(rows, &draft)));
}

/* The arrays have stopped moving, so the tables can point into them. */
static void
link_tables(struct rows *rows)
{
	struct mgc_table *tables = (struct mgc_table *)rows->tables.data;
	const struct mgc_column *column = (const struct mgc_column *)rows->columns.data;
	const struct mgc_value *value = (const struct mgc_value *)rows->values.data;

	for (size_t i = 0; i < rows_table_count(rows); i++) {
		tables[i].columns = column;
		tables[i].values = value;
		column += tables[i].column_count;
		value += tables[i].column_count * tables[i].row_count;
	}
}

json_t *
rows_read(struct rows *rows, struct scan *scan, bool typed)
{
	json_t *control = json_object();

	/* Reserving gives even an empty table pointers that are not NULL. */
	if (control == NULL || mg_buffer_reserve(&rows->columns, 0) == NULL ||
	    mg_buffer_reserve(&rows->values, 0) == NULL || !scan_take(scan, '{') ||
	    !read_members(rows, scan, typed, control) || !scan_take(scan, '}') ||
	    !scan_finished(scan)) {
		json_decref(control);
		return NULL;
	}
	link_tables(rows);
	if (rows->raw != NULL)
		rows->raw[rows->raw_length] = '\0';
	return control;
}

bool
rows_out_of_memory(const struct rows *rows)
{
	return rows->tables.failed || rows->columns.failed || rows->values.failed;
}

void
rows_free(struct rows *rows)
{
	mg_buffer_free(&rows->tables);
	mg_buffer_free(&rows->columns);
	mg_buffer_free(&rows->values);
	*rows = (struct rows){ 0 };
}
