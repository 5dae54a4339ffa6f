#include "protocol/rows/columns.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/text/text.h"

/* A name in use. That of "stem:1" also remembers the stem's highest suffix so far. */
struct taken {
	const char *name;
	size_t last_suffix;
};

bool
mg_columns_init(struct mg_columns *columns, size_t count)
{
	columns->list = calloc(count + 1, sizeof *columns->list);
	columns->count = columns->list != NULL ? count : 0;
	return columns->list != NULL;
}

static char *
copy_repaired(const char *text)
{
	struct mg_buffer copy = { 0 };

	if (mg_utf8_valid(text, strlen(text)))
		return strdup(text);
	mg_text_repair(&copy, text, strlen(text));
	if (copy.failed)
		mg_buffer_free(&copy);
	return copy.data;
}

bool
mg_column_set(struct mg_column *column, const char *name, const char *declared)
{
	column->name = copy_repaired(name);
	column->declared = declared != NULL ? copy_repaired(declared) : NULL;
	return column->name != NULL && (declared == NULL || column->declared != NULL);
}

static int
compare_taken(const void *a, const void *b)
{
	return strcasecmp(((const struct taken *)a)->name, ((const struct taken *)b)->name);
}

/* Enters the name, unless it is there. Returns its holder, or NULL without memory. */
static struct taken *
take(void **tree, struct taken *entry, const char *name)
{
	struct taken **holder;

	*entry = (struct taken){ name, 1 };
	holder = tsearch(entry, tree, compare_taken);
	return holder != NULL ? *holder : NULL;
}

/* The length of a name without any suffix that it already has. */
static int
stem_length(const char *name)
{
	const char *colon = strrchr(name, ':');

	if (colon != NULL && colon[1 + strspn(colon + 1, "0123456789")] == '\0')
		return (int)(colon - name);
	return (int)strlen(name);
}

static bool
distinguish(void **tree, struct taken *entry, struct mg_column *column)
{
	struct taken *holder = take(tree, entry, column->name), *first = NULL;

	while (holder != NULL && holder != entry) {
		char *name;

		if (asprintf(&name, "%.*s:%zu", stem_length(column->name), column->name,
			first != NULL ? ++first->last_suffix : 1) == -1)
			return false;
		free(column->name);
		column->name = name;
		holder = take(tree, entry, name);
		first = first != NULL ? first : holder;
	}
	return holder != NULL;
}

static void
keep(void *entry)
{
	(void)entry;
}

bool
mg_columns_distinguish(struct mg_columns *columns)
{
	struct taken *entries = calloc(columns->count + 1, sizeof *entries);
	bool ok = entries != NULL;
	void *tree = NULL;

	for (size_t i = 0; ok && i < columns->count; i++)
		ok = distinguish(&tree, &entries[i], &columns->list[i]);
	tdestroy(tree, keep);
	free(entries);
	return ok;
}

void
mg_columns_free(struct mg_columns *columns)
{
	for (size_t i = 0; i < columns->count; i++) {
		free(columns->list[i].name);
		free(columns->list[i].declared);
	}
	free(columns->list);
	*columns = (struct mg_columns){ 0 };
}
