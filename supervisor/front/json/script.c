#include "supervisor/front/json/script.h"

#include <math.h>

#include "protocol/text/script.h"
#include "protocol/text/text.h"

#define BLANK " \t\r\n\f"
#define TIMEOUT ":timeout"

static size_t
leading_blank(const char *sql)
{
	size_t mark = mg_bom_length(sql, strlen(sql));

	return mark + strspn(sql + mark, BLANK);
}

/* The text after the word, if the word stands whole at the start. */
static const char *
after_word(const char *text, const char *word)
{
	size_t length = strlen(word);

	if (strncmp(text, word, length) != 0 || strchr(BLANK ";", text[length]) == NULL)
		return NULL;
	return text + length + strspn(text + length, " \t");
}

/* A last line may be SQL that uses a parameter named :timeout, as in ":timeout - 1", so there it
 * counts only if an unsigned number follows. No statement can begin that way. */
static bool
take_line(char *line, bool first, double *timeout_ms, struct mg_error *error)
{
	int64_t own_ms;

	if (mg_script_timeout_line(line, &own_ms)) {
		*timeout_ms = fmin(*timeout_ms, (double)own_ms);
		memset(line, ' ', strcspn(line, "\n"));
	} else if (first && after_word(line, TIMEOUT) != NULL) {
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS,
		    "a " TIMEOUT " line takes a number of seconds above 0, such as " TIMEOUT
		    " 0.5");
	}
	return true;
}

bool
script_take_timeout(char *sql, size_t length, double *timeout_ms, struct mg_error *error)
{
	char *last;

	if (!take_line(sql + leading_blank(sql), true, timeout_ms, error))
		return false;
	while (length > 0 && strchr(BLANK, sql[length - 1]) != NULL)
		length--;
	last = memrchr(sql, '\n', length);
	return last == NULL || take_line(last + strspn(last, BLANK), false, timeout_ms, error);
}

static bool
nothing_more(const char *text)
{
	return text[strspn(text, BLANK ";")] == '\0';
}

bool
script_command(const char *sql, enum command *command, struct mg_id *target, struct mg_error *error)
{
	const char *text = sql + leading_blank(sql), *rest;

	*command = COMMAND_NONE;
	if (strncmp(text, "::", 2) != 0)
		return true;
	if ((rest = after_word(text, "::running")) != NULL && nothing_more(rest)) {
		*command = COMMAND_RUNNING;
		return true;
	}
	if ((rest = after_word(text, "::kill")) != NULL) {
		size_t length = strcspn(rest, BLANK ";");

		if (!mg_id_parse(rest, length, target) || !nothing_more(rest + length))
			return mg_fail(error, MG_INVALID_QUERY_OPTIONS,
			    "::kill takes one query id of 32 hex digits; ::running lists them");
		*command = COMMAND_KILL;
		return true;
	}
	return mg_fail(error, MG_SQL_ERROR,
	    "unknown command: a request may be \"::running\" or \"::kill ID\", with nothing else");
}
