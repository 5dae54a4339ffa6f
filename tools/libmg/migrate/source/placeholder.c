#include "tools/libmg/migrate/source/placeholder.h"

#include <stdlib.h>

#define NAME_SIZE 256
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"

static const char *
look_up(const struct placeholders *values, const char *text, size_t length)
{
	const struct mgc_migrate_options *options = values->options;
	char name[NAME_SIZE];

	if (snprintf(name, sizeof name, "%.*s", (int)length, text) >= NAME_SIZE)
		return NULL;
	for (size_t i = options->placeholder_count; i-- > 0;) {
		const char *given = options->placeholders[i];

		if (strncasecmp(given, name, length) == 0 && given[length] == '=')
			return given + length + 1;
	}
	if (values->environment)
		return getenv(name);
	if (strcasecmp(name, "flyway:defaultSchema") == 0)
		return "main";
	return strcasecmp(name, "flyway:filename") == 0 ? basename(values->file) : NULL;
}

/* How much of the text could be the name of an environment variable. */
static size_t
name_length(const char *text, size_t length)
{
	size_t size = 0;

	while (size < length && strchr(LETTERS "0123456789", text[size]) != NULL)
		size++;
	return size;
}

static bool
add_value(const char *value, struct mg_buffer *out)
{
	if (value != NULL)
		mg_buffer_puts(out, value);
	return value != NULL;
}

/* What stands between the braces: a name, and for goose perhaps -WORD, +WORD or ?WORD. A colon
 * before the sign makes an empty value count as none. */
static bool
add_braced(
    const struct placeholders *values, const char *name, size_t length, struct mg_buffer *out)
{
	size_t size = name_length(name, length), word_length;
	bool colon = name[size] == ':';
	const char *sign = name + size + colon, *value;

	if (!values->environment || strchr("-+?", *sign) == NULL)
		return add_value(look_up(values, name, length), out);
	word_length = (size_t)(name + length - sign - 1);
	/* goose would expand the word too, so it must not go in as it is. */
	if (memchr(sign + 1, '$', word_length) != NULL)
		return false;
	if ((value = look_up(values, name, size)) != NULL && colon && *value == '\0')
		value = NULL;
	if ((*sign == '-' && value == NULL) || (*sign == '+' && value != NULL)) {
		mg_buffer_add(out, sign + 1, word_length);
		return true;
	}
	return *sign == '+' || add_value(value, out);
}

/* For goose, a backslash escapes a dollar sign, unless it is the second of a pair. */
static bool
is_escaped(const char *start, const char *dollar)
{
	const char *at = dollar;

	while (at > start && at[-1] == '\\')
		at--;
	return (dollar - at) % 2 == 1;
}

/* Appends what the dollar sign begins, or fails and appends nothing. Sets the length it took. */
static bool
add_one(const struct placeholders *values, const char *at, const char *end, struct mg_buffer *out,
    size_t *taken)
{
	size_t left = (size_t)(end - at);
	const char *close;

	*taken = 1;
	if (left > 2 && at[1] == '{' &&
	    (close = memchr(at, '}', left < NAME_SIZE ? left : NAME_SIZE)) != NULL) {
		*taken = (size_t)(close + 1 - at);
		return add_braced(values, at + 2, *taken - strlen("${}"), out);
	}
	if (values->environment && left > 1 && strchr(LETTERS, at[1]) != NULL) {
		*taken += name_length(at + 1, left - 1);
		return add_value(look_up(values, at + 1, *taken - 1), out);
	}
	*taken += values->environment && left > 1 && at[1] == '$';
	mg_buffer_puts(out, "$");
	return true;
}

const char *
placeholders_replace(const struct placeholders *values, const char *text, size_t length,
    struct mg_buffer *out, size_t *unset_length)
{
	const char *end = text + length, *unset = NULL, *dollar;

	while ((dollar = memchr(text, '$', (size_t)(end - text))) != NULL) {
		bool escaped = values->environment && is_escaped(text, dollar);
		size_t taken = 1;

		mg_buffer_add(out, text, (size_t)(dollar - text) - escaped);
		if (escaped) {
			mg_buffer_puts(out, "$");
		} else if (!add_one(values, dollar, end, out, &taken)) {
			mg_buffer_add(out, dollar, taken);
			if (unset == NULL) {
				unset = dollar;
				*unset_length = taken;
			}
		}
		text = dollar + taken;
	}
	mg_buffer_add(out, text, (size_t)(end - text));
	return unset;
}
