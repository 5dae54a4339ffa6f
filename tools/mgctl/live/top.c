#include "tools/mgctl/live/top.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/count.h"
#include "shm/clock.h"
#include "tools/mgctl/frame/display.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/live/budgets.h"
#include "tools/mgctl/live/kill.h"
#include "tools/mgctl/live/screen.h"

#define FRAME_LINES 3 /* the totals, the heading and the bottom line */
#define SQL_LINES 2
#define SQL_RETRY_NS (5 * MG_NS_PER_S)
#define TENANTS_PART 5 /* of the screen */
#define KEYS "q quit  Up/Down select  k kill  s sort  r reverse  / filter  a all"

#define AS_ORDER(label, key, descending) { label, key, descending },
static const struct order {
	const char *label, *key;
	bool descending;
} orders[] = { TOP_ORDERS(AS_ORDER) };

/* The most telling come first, since a narrow screen loses the last. */
static const struct field columns[] = { { "ID", "short_id", FIELD_PLAIN },
	{ "TENANT", "tenant", FIELD_PLAIN }, { "STATE", "shown_state", FIELD_PLAIN },
	{ "AGE", "elapsed_ms", FIELD_DURATION },
	{ "LEFT", "deadline_ms_remaining", FIELD_DURATION }, { "STEPS", "steps", FIELD_COUNT },
	{ "MEMORY", "memory_bytes", FIELD_SIZE }, { "TURN", "shown_turn", FIELD_PLAIN },
	{ "OP", "operation", FIELD_PLAIN }, { "PID", "pid", FIELD_PLAIN },
	{ "OWNER", "owner", FIELD_PLAIN }, { "FINGERPRINT", "fingerprint", FIELD_PLAIN },
	{ "SQL", "sql", FIELD_PLAIN }, { 0 } };

static const struct field tenant_columns[] = { { "TENANT", "name", FIELD_PLAIN }, BUDGET_FIELDS,
	{ "WEIGHT", "budgets.weight", FIELD_PLAIN }, { "RUNNING", "running", FIELD_PLAIN },
	{ "QUEUED", "queued", FIELD_PLAIN }, { "SESSIONS", "sessions", FIELD_PLAIN }, { 0 } };

struct top {
	struct source *source;
	struct top_options options;
	struct screen screen;
	struct budgets budgets;
	json_t *rows; /* filtered and sorted */
	json_t *chosen; /* the row under the cursor, which follows its query as the order changes */
	json_t *to_kill; /* the row that the question on the screen names */
	size_t cursor, first_shown;
	int64_t ask_sql_ns; /* after mgd's silence, when to ask it again */
	bool reversed, typing;
	char filter[64];
	char message[MGC_MESSAGE_SIZE]; /* in place of the keys, until the next one */
};

static bool
matches_filter(const struct top *top, const json_t *row)
{
	static const char *const searched[] = { "query_id", "tenant", "owner", "shown_state",
		"operation", "fingerprint", "write_turn", "sql" };

	for (size_t i = 0; i < MG_COUNT(searched); i++)
		if (strcasestr(member_text(row, searched[i]), top->filter) != NULL)
			return true;
	return false;
}

static void
add_shown_fields(json_t *row)
{
	bool held = json_is_true(json_object_get(row, "held_back"));

	row_show_turn(row);
	json_object_set_new(row, "short_id", json_string(row_id_end(row, SHORT_ID)));
	json_object_set_new(row, "shown_state",
	    json_sprintf("%s%s", member_text(row, "state"), held ? ", held back" : ""));
}

static void
choose(struct top *top, size_t position)
{
	size_t count = json_array_size(top->rows);

	top->cursor = position < count ? position : count - (count > 0);
	json_decref(top->chosen);
	top->chosen = json_incref(json_array_get(top->rows, top->cursor));
}

/* Shared memory has none, and mgd's own list comes with it. */
static void
add_sql(struct top *top, json_t *rows)
{
	json_auto_t *answer = NULL;

	if (top->source->asked || json_array_size(rows) == 0 || mg_now_ns() < top->ask_sql_ns)
		return;
	if ((answer = source_ask(top->source, SOURCE_QUERIES, SOURCE_GLANCE_MS)) == NULL)
		top->ask_sql_ns = mg_now_ns() + SQL_RETRY_NS;
	rows_add_sql(rows, answer);
}

static void
refresh(struct top *top)
{
	const struct order *order = &orders[top->options.order];
	json_t *all = source_list(top->source, &top->options.selection), *row;
	size_t i;

	if (all != NULL)
		*top->source->problem = '\0';
	add_sql(top, all);
	json_array_clear(top->rows);
	json_array_foreach(all, i, row) {
		add_shown_fields(row);
		if (matches_filter(top, row))
			json_array_append(top->rows, row);
	}
	json_decref(all);
	rows_sort(top->rows, order->key, order->descending != top->reversed);
	json_array_foreach(top->rows, i, row)
		if (rows_match(row, top->chosen))
			top->cursor = i;
	choose(top, top->cursor);
}

/* Those whose member has this text, or for NULL is true. */
static size_t
count_rows(const struct top *top, const char *key, const char *value)
{
	size_t i, count = 0;
	const json_t *row;

	json_array_foreach(top->rows, i, row)
		count += value != NULL ? strcmp(member_text(row, key), value) == 0
				       : json_is_true(json_object_get(row, key));
	return count;
}

static void
draw_totals(struct top *top)
{
	const struct source *source = top->source;
	MG_AUTO_BUFFER line = { 0 };

	if (*source->problem != '\0')
		mg_buffer_puts(&line, source->problem);
	else if (source->asked)
		mg_buffer_printf(&line, "%zu live, %zu queued%s", json_array_size(top->rows),
		    count_rows(top, "state", "queued"),
		    source->data_fd != -1 ? " (shared memory is missing)" : "");
	else if (source->memory.index == NULL)
		mg_buffer_puts(&line, "no mgd is running");
	else
		mg_buffer_printf(&line, "%zu live, %zu queued, %zu awaiting a turn, %zu held back",
		    json_array_size(top->rows), count_rows(top, "state", "queued"),
		    count_rows(top, "write_turn", "awaited"), count_rows(top, "held_back", NULL));
	mg_buffer_printf(&line, " | by %s%s", orders[top->options.order].label,
	    top->reversed ? ", reversed" : "");
	if (*top->filter != '\0')
		mg_buffer_printf(&line, " | filter: %s", top->filter);
	mg_buffer_printf(&line, " | %s", source->name);
	screen_line(&top->screen, LINE_PLAIN, line.data, line.length);
}

/* With their heading. A screen that has just shrunk has none. */
static size_t
tenant_lines(const struct top *top)
{
	size_t count = json_array_size(top->budgets.rows);

	return count > 0 && count <= top->screen.size.rows / TENANTS_PART ? count + 1 : 0;
}

static size_t
page_length(const struct top *top)
{
	size_t taken = FRAME_LINES + SQL_LINES + tenant_lines(top);

	return top->screen.size.rows > taken ? top->screen.size.rows - taken : 1;
}

/* The heading is line 0. */
static void
draw_table(struct top *top, const struct field *fields, const json_t *rows, size_t chosen_line)
{
	size_t size, number = 0;
	char *text = NULL;
	FILE *out = must(open_memstream(&text, &size));

	show_table(out, fields, rows);
	fclose(out);
	for (const char *line = must(text), *end; (end = strchr(line, '\n')) != NULL;
	     line = end + 1) {
		enum line_style style = number == 0 ? LINE_BOLD : LINE_PLAIN;

		if (number++ == chosen_line)
			style = LINE_REVERSED;
		screen_line(&top->screen, style, line, (size_t)(end - line));
	}
	free(text);
}

static void
draw_rows(struct top *top)
{
	size_t page = page_length(top);
	json_auto_t *visible = must(json_array());

	if (top->cursor < top->first_shown || json_array_size(top->rows) <= page)
		top->first_shown = top->cursor < page ? 0 : top->cursor;
	if (top->cursor >= top->first_shown + page)
		top->first_shown = top->cursor + 1 - page;
	for (size_t i = 0; i < page; i++)
		json_array_append(visible, json_array_get(top->rows, top->first_shown + i));
	draw_table(top, columns, visible, top->cursor - top->first_shown + 1);
}

/* The selected row's, since the table seldom has room for it. */
static void
draw_sql(struct top *top)
{
	const char *sql = member_text(top->chosen, "sql");
	MG_AUTO_BUFFER text = { 0 };
	size_t at = 0;

	mg_text_escape(&text, sql, strlen(sql));
	for (int line = 0; line < SQL_LINES && at < text.length; line++) {
		size_t length =
		    display_fit(text.data + at, text.length - at, top->screen.size.columns);

		screen_line(&top->screen, LINE_PLAIN, text.data + at, length);
		at += length;
	}
}

static void
draw(struct top *top)
{
	const char *bottom = *top->message != '\0' ? top->message : KEYS;

	screen_begin(&top->screen);
	draw_totals(top);
	draw_rows(top);
	draw_sql(top);
	while (top->screen.lines + tenant_lines(top) + 1 < top->screen.size.rows)
		screen_line(&top->screen, LINE_PLAIN, "", 0);
	if (tenant_lines(top) > 0)
		draw_table(top, tenant_columns, top->budgets.rows, SIZE_MAX);
	screen_line(
	    &top->screen, *top->message != '\0' ? LINE_BOLD : LINE_PLAIN, bottom, strlen(bottom));
	screen_end(&top->screen);
}

static void
edit_filter(struct top *top, int key)
{
	size_t length = strlen(top->filter);

	if (key == KEY_ESCAPE)
		length = 0;
	else if (key == KEY_ERASE)
		length -= length > 0;
	else if (key >= ' ' && key <= UCHAR_MAX && length + 1 < sizeof top->filter)
		top->filter[length++] = (char)key;
	top->filter[length] = '\0';
	top->typing = key != '\n' && key != KEY_ESCAPE;
}

static void
ask_to_kill(struct top *top)
{
	if (top->chosen == NULL || json_is_true(json_object_get(top->chosen, "internal"))) {
		snprintf(top->message, sizeof top->message, "No caller's query is selected");
		return;
	}
	top->to_kill = must(json_pack("[O]", top->chosen));
	snprintf(top->message, sizeof top->message, "Kill %s of tenant %s? [y/N]",
	    member_text(top->chosen, "short_id"), member_text(top->chosen, "tenant"));
}

static void
answer_kill(struct top *top, int key)
{
	const char *id = member_text(json_array_get(top->to_kill, 0), "short_id");

	if (key == 'y' || key == 'Y') {
		json_auto_t *results = NULL;

		snprintf(top->message, sizeof top->message, "Killing %s...", id);
		draw(top);
		results = kill_queries(top->source, top->to_kill);
		snprintf(top->message, sizeof top->message, "%s %s", id,
		    member_text(json_array_get(results, 0), "summary"));
	}
	json_decref(top->to_kill);
	top->to_kill = NULL;
}

/* Returns false to quit. */
static bool
run_key(struct top *top, int key)
{
	size_t step = key == KEY_PAGE_UP || key == KEY_PAGE_DOWN ? page_length(top) : 1;

	if (key == KEY_UP || key == KEY_PAGE_UP)
		choose(top, top->cursor > step ? top->cursor - step : 0);
	else if (key == KEY_DOWN || key == KEY_PAGE_DOWN)
		choose(top, top->cursor + step);
	else if (key == 's')
		top->options.order = (top->options.order + 1) % MG_COUNT(orders);
	else if (key == 'k')
		ask_to_kill(top);
	else if (key == KEY_ESCAPE)
		edit_filter(top, key);
	top->reversed ^= key == 'r';
	top->options.selection.internal ^= key == 'a';
	top->typing = key == '/';
	return key != 'q';
}

static bool
press(struct top *top, int key)
{
	if (key == KEY_NONE || key == KEY_QUIT)
		return key == KEY_NONE;
	*top->message = '\0';
	if (top->to_kill != NULL)
		answer_kill(top, key);
	else if (top->typing)
		edit_filter(top, key);
	else if (!run_key(top, key))
		return false;
	if (top->typing)
		snprintf(top->message, sizeof top->message,
		    "Filter: %s_  (Enter keeps it, Esc clears it)", top->filter);
	return true;
}

int
top_run(struct source *source, const struct top_options *options)
{
	struct top top = { .source = source, .options = *options };
	int interval_ms = options->interval_ms < INT_MAX ? (int)options->interval_ms : INT_MAX;

	top.options.selection.sql = true;
	/* A wrong URL or credential is an ordinary error; later ones show on the screen. */
	if ((top.rows = source_select(source, &options->selection)) == NULL)
		return EXIT_FAILED;
	if (!screen_open(&top.screen)) {
		json_decref(top.rows);
		return report_error("could not set up the terminal: %s", strerror(errno));
	}
	do {
		refresh(&top);
		budgets_refresh(&top.budgets, source, options->selection.tenant,
		    terminal_size(stdout).rows / TENANTS_PART);
		draw(&top);
	} while (press(&top, screen_key(&top.screen, interval_ms)));
	screen_close(&top.screen);
	json_decref(top.rows);
	json_decref(top.budgets.rows);
	json_decref(top.chosen);
	json_decref(top.to_kill);
	return EXIT_OK;
}
