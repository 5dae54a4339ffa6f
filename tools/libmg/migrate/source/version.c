#include "tools/libmg/migrate/source/version.h"

#include <stdio.h>
#include <string.h>

size_t
version_parse(const char *text, const char *separators, char canonical[VERSION_SIZE])
{
	const char *at = text;
	size_t length = 0, digits;

	*canonical = '\0';
	while ((digits = strspn(at, VERSION_DIGITS)) > 0) {
		for (; digits > 1 && *at == '0'; digits--)
			at++;
		if (length + digits + 1 >= VERSION_SIZE)
			return 0;
		memcpy(canonical + length, at, digits);
		length += digits;
		at += digits;
		if (*at == '\0' || strchr(separators, *at) == NULL || at[1] < '0' || at[1] > '9')
			break;
		canonical[length++] = '.';
		at++;
	}
	while (length > 2 && canonical[length - 2] == '.' && canonical[length - 1] == '0')
		length -= 2;
	canonical[length] = '\0';
	return (size_t)(at - text);
}

void
version_with_name(const char *file, char canonical[VERSION_SIZE])
{
	const char *name = file + version_parse(file, ".", canonical);
	const char *suffix = strcasestr(name, ".sql");
	int length = (int)(suffix != NULL ? (size_t)(suffix - name) : strlen(name));
	size_t used = strnlen(canonical, VERSION_SIZE - 1);

	if (length > 0)
		snprintf(canonical + used, VERSION_SIZE - used, "_%.*s", length - 1, name + 1);
}

int
version_compare(const char *a, const char *b)
{
	while (strchr("_", *a) == NULL || strchr("_", *b) == NULL) {
		size_t a_length = strcspn(a, "._"), b_length = strcspn(b, "._");
		int order;

		if (a_length != b_length)
			return a_length < b_length ? -1 : 1;
		if ((order = memcmp(a, b, a_length)) != 0)
			return order;
		a += a_length + (a[a_length] == '.');
		b += b_length + (b[b_length] == '.');
	}
	return strcmp(a, b);
}

void
version_of_diesel(const char *folder, char canonical[VERSION_SIZE])
{
	size_t length = 0;

	for (; *folder != '\0' && *folder != '_' && length < VERSION_SIZE - 1; folder++)
		if (*folder != '-')
			canonical[length++] = *folder;
	canonical[length] = '\0';
}
