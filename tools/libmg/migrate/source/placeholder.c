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

/* What stands between the braces. */
static bool
add_braced(
    const struct placeholders *values, const char *name, size_t length, struct mg_buffer *out)
{
	const char *dash = values->environment ? memchr(name, '-', length) : NULL;
	bool or_empty = dash != NULL && dash > name && dash[-1] == ':';
	const char *value =
	    look_up(values, name, dash != NULL ? (size_t)(dash - name) - or_empty : length);

	if (dash != NULL && (value == NULL || (or_empty && *value == '\0')))
		mg_buffer_add(out, dash + 1, (size_t)(name + length - dash - 1));
	else if (value != NULL)
		mg_buffer_puts(out, value);
	return dash != NULL || value != NULL;
}

/* Appends what the dollar sign begins, or fails and appends nothing. Sets the length it took. */
static bool
add_one(const struct placeholders *values, const char *at, const char *end, struct mg_buffer *out,
    size_t *taken)
{
	size_t left = (size_t)(end - at);
	const char *close, *value;

	*taken = 1;
	if (left > 2 && at[1] == '{' &&
	    (close = memchr(at, '}', left < NAME_SIZE ? left : NAME_SIZE)) != NULL) {
		*taken = (size_t)(close + 1 - at);
		return add_braced(values, at + 2, *taken - strlen("${}"), out);
	}
	if (values->environment && left > 1 && strchr(LETTERS, at[1]) != NULL) {
		while (*taken < left && strchr(LETTERS "0123456789", at[*taken]) != NULL)
			++*taken;
		if ((value = look_up(values, at + 1, *taken - 1)) != NULL)
			mg_buffer_puts(out, value);
		return value != NULL;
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
		size_t taken;

		mg_buffer_add(out, text, (size_t)(dollar - text));
		if (!add_one(values, dollar, end, out, &taken)) {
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
