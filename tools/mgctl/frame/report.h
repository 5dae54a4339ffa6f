/* tools/mgctl/frame/report.h: what mgctl says on standard error, and how it exits.
 * Every message is escaped as a whole, so it may quote anyone's bytes, and is one line. */
#pragma once
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#define EXIT_CODES(X) \
	X(EXIT_OK, 0, "Success") \
	X(EXIT_FAILED, 1, "Failed; nothing was committed") \
	X(EXIT_USAGE, 2, "Wrong usage") \
	X(EXIT_UNKNOWN, 3, "Outcome unknown: do not retry") \
	X(EXIT_PARTIAL, 4, "Something was committed, then it failed or was stopped: do not retry") \
	X(EXIT_DEADLINE, 124, "Deadline passed; nothing was committed") \
	X(EXIT_CANCELLED, 130, "Cancelled with nothing committed, or interrupted twice")

#define AS_EXIT_CODE(name, number, meaning) name = (number),
enum exit_code {
	EXIT_CODES(AS_EXIT_CODE)
};

/* "mgctl: MESSAGE". report_error returns EXIT_FAILED, for "return report_error(...)". */
void report_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
int report_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
void report_vnote(const char *format, va_list) __attribute__((format(printf, 1, 0)));

/* One escaped line on standard output; the newline is added. */
void print_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
void print_escaped(FILE *, const char *bytes, size_t length);
/* Flushes standard output. If any write to it failed, says so once and returns false. */
bool print_flush(void);

/* Returns its argument, or ends the process if that is NULL: for small allocations made while no
 * write is in doubt. */
void *must(void *) __attribute__((returns_nonnull));

static inline const char *
plural(unsigned long long count)
{
	return count == 1 ? "" : "s";
}
