#include "protocol/text/script.h"

#include <stdlib.h>
#include <string.h>

#define WORD ":timeout"
#define MAX_TIMEOUT_MS 1e15

bool
mg_script_timeout_line(const char *line, int64_t *timeout_ms)
{
	const char *number;
	char *end;
	double ms;

	if (strncmp(line, WORD, strlen(WORD)) != 0)
		return false;
	line += strlen(WORD);
	number = line + strspn(line, " \t");
	if (number == line || strchr("+-\n", *number) != NULL)
		return false;
	ms = strtod(number, &end) * 1000;
	end += strspn(end, " \t\r;");
	if ((*end != '\n' && *end != '\0') || ms <= 0)
		return false;
	*timeout_ms = !(ms < MAX_TIMEOUT_MS) ? INT64_MAX : ms < 1 ? 1 : (int64_t)(ms + 0.5);
	return true;
}
