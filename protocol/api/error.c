#include "protocol/api/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define AS_INFO(name, http, category, retryable) { #name, http, category, retryable },
const struct mg_code_info mg_codes[MG_NCODES] = { MG_CODES(AS_INFO) };

bool
mg_fail(struct mg_error *error, enum mg_code code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error->message, sizeof error->message, format, args);
	va_end(args);
	error->code = code;
	return false;
}

bool
mg_fail_errno(struct mg_error *error, const char *format, ...)
{
	char what[MG_MESSAGE_SIZE];
	enum mg_code code = MG_QUERY_FAILED;
	int cause = errno;
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof what, format, args);
	va_end(args);
	if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
		code = MG_STORAGE_LIMIT_EXCEEDED;
	return mg_fail(error, code, "%s: %s", what, strerror(cause));
}
