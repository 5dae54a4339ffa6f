#include "tools/mgctl/frame/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/text/text.h"
#include "tools/mgctl/frame/progress.h"

void
print_escaped(FILE *out, const char *bytes, size_t length)
{
	MG_AUTO_BUFFER safe = { 0 };

	mg_text_escape(&safe, bytes, length);
	if (safe.length > 0)
		fwrite(safe.data, 1, safe.length, out);
}

__attribute__((format(printf, 3, 0))) static void
write_line(FILE *out, const char *prefix, const char *format, va_list args)
{
	char *text;
	int length = vasprintf(&text, format, args);

	progress_clear();
	fputs(prefix, out);
	if (length >= 0) {
		print_escaped(out, text, (size_t)length);
		free(text);
	}
	fputc('\n', out);
}

void
report_vnote(const char *format, va_list args)
{
	fflush(stdout); /* keeps the order where both streams go to one file */
	write_line(stderr, "mgctl: ", format, args);
}

void
report_note(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report_vnote(format, args);
	va_end(args);
}

int
report_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report_vnote(format, args);
	va_end(args);
	return EXIT_FAILED;
}

void
print_line(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	write_line(stdout, "", format, args);
	va_end(args);
}

bool
print_flush(void)
{
	static bool reported;

	if (fflush(stdout) == 0 && !ferror(stdout))
		return true;
	if (!reported)
		report_note("could not write to standard output: %s", strerror(errno));
	reported = true;
	return false;
}

void *
must(void *memory)
{
	if (memory == NULL)
		exit(report_error("out of memory"));
	return memory;
}
