#include "tools/mgctl/frame/progress.h"

#include <inttypes.h>
#include <stdio.h>

#include "protocol/text/buffer.h"
#include "shm/clock.h"
#include "tools/mgctl/frame/display.h"
#include "tools/mgctl/frame/terminal.h"

#define REDRAW_NS (100 * MG_NS_PER_MS)
#define FIRST_DRAW_NS (300 * MG_NS_PER_MS)
#define PLAIN_LINE_NS (5 * MG_NS_PER_S)
#define BAR_WIDTH 20

static bool on_screen;

struct progress
progress_start(const char *label, const char *unit, int64_t total)
{
	int64_t now = mg_now_ns();

	return (struct progress){ .label = label,
		.unit = unit,
		.total = total,
		.started_ns = now,
		.due_ns = now + (terminal_capable(stderr) ? FIRST_DRAW_NS : PLAIN_LINE_NS) };
}

static void
add_amount(struct mg_buffer *line, const struct progress *progress, int64_t amount)
{
	if (progress->unit == NULL)
		mg_buffer_puts(line, display_size(amount).text);
	else
		mg_buffer_printf(line, "%" PRId64, amount);
}

static void
add_share(struct mg_buffer *line, double share, bool bar)
{
	if (bar) {
		mg_buffer_puts(line, " [");
		for (int i = 1; i <= BAR_WIDTH; i++)
			mg_buffer_puts(line, i <= share * BAR_WIDTH ? "#" : "-");
		mg_buffer_puts(line, "]");
	}
	mg_buffer_printf(line, " %d%%", (int)(share * 100));
}

static void
describe(struct mg_buffer *line, const struct progress *progress, int64_t done, bool bar)
{
	double rate = (double)done * MG_NS_PER_S / (double)(mg_now_ns() - progress->started_ns);
	bool bounded = progress->total > 0 && progress->total >= done;

	mg_buffer_puts(line, progress->label);
	if (bounded)
		add_share(line, (double)done / (double)progress->total, bar);
	mg_buffer_puts(line, " ");
	add_amount(line, progress, done);
	if (bounded) {
		mg_buffer_puts(line, "/");
		add_amount(line, progress, progress->total);
	}
	if (progress->unit == NULL)
		mg_buffer_printf(line, ", %s/s", display_size((int64_t)rate).text);
	else
		mg_buffer_printf(line, " %s, %.*f/s", progress->unit, rate < 10, rate);
	if (bounded && done > 0)
		mg_buffer_printf(line, ", %s left",
		    display_duration(1000 * (int64_t)((double)(progress->total - done) / rate + 1))
			.text);
	if (progress->detail != NULL)
		mg_buffer_printf(line, ", %s", progress->detail);
}

void
progress_update(struct progress *progress, int64_t done)
{
	MG_AUTO_BUFFER line = { 0 }, safe = { 0 };
	int64_t now = mg_now_ns();
	bool bar;

	if (now < progress->due_ns)
		return;
	bar = terminal_capable(stderr);
	progress->due_ns = now + (bar ? REDRAW_NS : PLAIN_LINE_NS);
	describe(&line, progress, done, bar);
	mg_text_escape(&safe, line.data, line.length);
	if (safe.length > 0 && bar)
		fprintf(stderr, "\r%.*s" TERMINAL_ERASE_LINE,
		    (int)display_fit(safe.data, safe.length, terminal_size(stderr).columns - 1),
		    safe.data);
	else if (safe.length > 0)
		fprintf(stderr, "%s\n", safe.data);
	fflush(stderr);
	on_screen = bar;
}

void
progress_clear(void)
{
	if (!on_screen)
		return;
	fputs("\r" TERMINAL_ERASE_LINE, stderr);
	fflush(stderr);
	on_screen = false;
}
