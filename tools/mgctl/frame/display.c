#include "tools/mgctl/frame/display.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <time.h>
#include <wchar.h>

/* Everything that mgctl prints is UTF-8, whatever the user's locale says. */
static size_t
character_width(uint32_t c)
{
	static bool locale_loaded;
	int width;

	if (c < 0x80)
		return 1;
	if (!locale_loaded)
		setlocale(LC_CTYPE, "C.UTF-8");
	locale_loaded = true;
	width = wcwidth((wchar_t)c);
	return width < 0 ? 1 : (size_t)width;
}

/* Returns the bytes that fit, and leaves their width in *columns. */
static size_t
measure(const char *text, size_t length, size_t *columns)
{
	size_t at = 0, width = 0;

	while (at < length) {
		uint32_t c;
		size_t size = mg_utf8_decode(text + at, length - at, &c);
		size_t more = character_width(c);

		if (more > *columns - width)
			break;
		width += more;
		at += size > 0 ? size : 1;
	}
	*columns = width;
	return at;
}

size_t
display_width(const char *text, size_t length)
{
	size_t plain = mg_text_plain(text, length), columns = SIZE_MAX;

	if (plain == length)
		return plain;
	measure(text + plain, length - plain, &columns);
	return plain + columns;
}

size_t
display_fit(const char *text, size_t length, size_t columns)
{
	return measure(text, length, &columns);
}

static struct mg_unit_text
scale(int64_t amount, double factor, const char *const units[])
{
	struct mg_unit_text out;
	double value = (double)amount;
	size_t unit = 0;

	for (; value >= factor && units[unit + 1] != NULL; unit++)
		value /= factor;
	snprintf(out.text, sizeof out.text, "%.*f%s", unit > 0 && value < 100, value, units[unit]);
	return out;
}

struct mg_unit_text
display_size(int64_t bytes)
{
	return scale(bytes, 1024, (const char *[]){ "B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL });
}

struct mg_unit_text
display_count(int64_t count)
{
	return scale(count, 1000, (const char *[]){ "", "k", "M", "G", "T", "P", NULL });
}

struct mg_unit_text
display_duration(int64_t ms)
{
	int64_t s = ms / 1000, minutes = s / 60, hours = minutes / 60;
	struct mg_unit_text out;
	const size_t size = sizeof out.text;

	if (s < 1)
		snprintf(out.text, size, "%" PRId64 "ms", ms);
	else if (minutes < 1)
		snprintf(out.text, size, "%d.%ds", (int)s, (int)(ms % 1000 / 100));
	else if (hours < 1)
		snprintf(out.text, size, "%dm%02ds", (int)minutes, (int)(s % 60));
	else if (hours < 24)
		snprintf(out.text, size, "%dh%02dm", (int)hours, (int)(minutes % 60));
	else
		snprintf(out.text, size, "%" PRId64 "d%02dh", hours / 24, (int)(hours % 24));
	return out;
}

struct mg_unit_text
display_time(int64_t unix_ms)
{
	struct mg_unit_text out = { "?" };
	time_t seconds = unix_ms / 1000;
	struct tm parts;

	if (gmtime_r(&seconds, &parts) != NULL)
		strftime(out.text, sizeof out.text, "%F %TZ", &parts);
	return out;
}
