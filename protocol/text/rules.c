#include "protocol/text/rules.h"

#include <string.h>

#include "protocol/text/text.h"

/* Returns where the name ends, or NULL if there is none. */
static const char *
read_name(const char *text, char *out)
{
	size_t length = 0;

	if (*text != '"') {
		length = strcspn(text, ".,*\"'`[\n");
		*(char *)mempcpy(out, text, length) = '\0';
		return length > 0 && *text != ' ' && text[length - 1] != ' ' ? text + length : NULL;
	}
	for (text++; *text != '"' || *++text == '"'; text++) {
		if (*text == '\n')
			return NULL;
		out[length++] = *text;
	}
	out[length] = '\0';
	return length > 0 ? text : NULL;
}

bool
mg_rules_next(const char **rules, struct mg_rule *out)
{
	const char *line = *rules, *end;

	if (*line != '+' && *line != '-')
		return false;
	out->allows = *line == '+';
	out->text = line + 1;
	out->length = strcspn(out->text, "\n");
	out->column[0] = '\0';
	if (out->length > MG_RULE_MAX || out->text[out->length] != '\n')
		return false;
	if ((end = read_name(out->text, out->table)) != NULL && *end == '.')
		end = read_name(end + 1, out->column);
	if (end == NULL || *end != '\n')
		return false;
	*rules = end + 1;
	return true;
}

bool
mg_rules_valid(const char *rules)
{
	size_t length = strlen(rules);
	struct mg_rule rule;

	if (length > MG_RULES_MAX || !mg_utf8_valid(rules, length))
		return false;
	for (const char *at = rules; *at != '\0'; at++)
		if ((unsigned char)*at < ' ' && *at != '\n')
			return false;
	while (mg_rules_next(&rules, &rule))
		continue;
	return *rules == '\0';
}

bool
mg_rules_add(struct mg_buffer *rules, bool allows, const char *text, struct mg_error *error)
{
	const char *verb = allows ? "allow" : "deny";
	size_t start = rules->length;

	if (text == NULL)
		return mg_fail(error, MG_INVALID, "%s must be an array of strings", verb);
	mg_buffer_printf(rules, "%c%s\n", allows ? '+' : '-', text);
	if (rules->failed)
		return mg_fail(error, MG_OUT_OF_MEMORY, "out of memory");
	if (rules->length > MG_RULES_MAX)
		return mg_fail(
		    error, MG_INVALID, "allow and deny may take %d bytes together", MG_RULES_MAX);
	return (strchr(text, '\n') == NULL && mg_rules_valid(rules->data + start)) ||
	    mg_fail(error, MG_INVALID,
		"cannot %s \"%.80s\": give one TABLE or TABLE.COLUMN of at most %d bytes, and put a "
		"name that has a dot, a comma, a star or a quote in double quotes",
		verb, text, MG_RULE_MAX);
}
