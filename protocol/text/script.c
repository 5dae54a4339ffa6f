#include "protocol/text/script.h"

#include <stdlib.h>
#include <string.h>

#define MAX_TIMEOUT_MS 1e15
#define MAX_NUMBER_LENGTH 63

bool
mg_script_timeout_line(const char *line, size_t length, int64_t *timeout_ms)
{
	static const char word[] = ":timeout";
	struct mg_lexer lexer = { line, line + length };
	struct mg_token name = mg_lexer_next(&lexer), number = mg_lexer_next(&lexer);
	char digits[MAX_NUMBER_LENGTH + 1] = "", *end;
	double ms;

	if (name.length != strlen(word) || memcmp(name.text, word, name.length) != 0 ||
	    number.kind != MG_TOKEN_NUMBER || number.length > MAX_NUMBER_LENGTH ||
	    mg_lexer_next(&lexer).kind != MG_TOKEN_END)
		return false;
	memcpy(digits, number.text, number.length);
	ms = strtod(digits, &end) * 1000;
	if (*end != '\0' || ms <= 0)
		return false;
	*timeout_ms = ms > MAX_TIMEOUT_MS ? INT64_MAX : ms < 1 ? 1 : (int64_t)(ms + 0.5);
	return true;
}
