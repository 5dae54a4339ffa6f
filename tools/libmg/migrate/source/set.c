#include "tools/libmg/migrate/source/set.h"

#include <stdlib.h>

#include "protocol/text/text.h"
#include "tools/libmg/migrate/source/directory.h"
#include "tools/libmg/migrate/source/script.h"
#include "tools/libmg/migrate/source/version.h"

struct migration *
set_add(struct migration_set *set, const char *version, const char *name, struct mg_error *error)
{
	struct migration *migration;

	if (!mg_utf8_valid(name, strlen(name))) {
		mg_fail(error, MG_MIGRATION_REFUSED, "%s: the name is not UTF-8", name);
		return NULL;
	}
	if (set->count == set->capacity) {
		size_t capacity = 2 * set->capacity + 16;

		if ((migration = reallocarray(set->all, capacity, sizeof *migration)) == NULL)
			goto no_memory;
		set->all = migration;
		set->capacity = capacity;
	}
	migration = &set->all[set->count];
	*migration = (struct migration){ .name = strdup(name), .index = set->count++ };
	set->versioned += version != NULL;
	if (migration->name != NULL &&
	    (version == NULL || (migration->version = strdup(version)) != NULL))
		return migration;
no_memory:
	mg_fail_errno(error, "could not read the migrations");
	return NULL;
}

int
set_compare(const struct migration_set *set, const char *a, const char *b)
{
	bool by_folder_name = set->layout == LAYOUT_PRISMA || set->layout == LAYOUT_DIESEL;

	return by_folder_name ? strcmp(a, b) : version_compare(a, b);
}

static int
description_byte(const char *at)
{
	if (strcasecmp(at, ".sql") == 0)
		return '\0';
	return *at == '_' ? ' ' : (unsigned char)*at;
}

/* Flyway's order: by the name without its suffix, in which an underscore stands for a space. */
static int
compare_descriptions(const char *a, const char *b)
{
	for (; description_byte(a) != '\0' && description_byte(a) == description_byte(b); a++)
		b++;
	return description_byte(a) - description_byte(b);
}

/* A repeatable migration stays the same one when it moves to another folder. */
static int
compare_to(const struct migration_set *set, const char *version, const char *name,
    const struct migration *b)
{
	if (version != NULL && b->version != NULL)
		return set_compare(set, version, b->version);
	if (version != NULL || b->version != NULL)
		return version != NULL ? -1 : 1;
	return compare_descriptions(basename(name), basename(b->name));
}

static int
compare_migrations(const void *left, const void *right, void *set)
{
	const struct migration *a = left, *b = right;
	int order = compare_to(set, a->version, a->name, b);

	return order != 0 ? order : strcmp(a->name, b->name);
}

bool
set_order(struct migration_set *set, struct mg_error *error)
{
	if (set->count > 1)
		qsort_r(set->all, set->count, sizeof *set->all, compare_migrations, set);
	for (size_t i = 1; i < set->count; i++) {
		const struct migration *a = &set->all[i - 1], *b = &set->all[i];

		if (compare_to(set, a->version, a->name, b) == 0)
			return mg_fail(error, MG_MIGRATION_REFUSED,
			    "%s and %s have the same %s; rename the one that has not been applied",
			    a->name, b->name, a->version != NULL ? "version" : "name");
	}
	return true;
}

const struct migration *
set_find(const struct migration_set *set, const char *version, const char *name)
{
	for (size_t low = 0, high = set->count; low < high;) {
		size_t middle = low + (high - low) / 2;
		int order = compare_to(set, version, name, &set->all[middle]);

		if (order == 0)
			return &set->all[middle];
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	return NULL;
}

/* The one migration whose name is this text, or goes on with a new word after it. */
static const struct migration *
find_by_name(const struct migration_set *set, const char *text)
{
	const struct migration *found = NULL;
	size_t length = strlen(text);

	for (size_t i = 0; i < set->versioned; i++) {
		const char *name = set->all[i].name;

		if (strncmp(name, text, length) != 0 || strchr("_/", name[length]) == NULL)
			continue;
		if (found != NULL)
			return NULL;
		found = &set->all[i];
	}
	return found;
}

const struct migration *
set_resolve(const struct migration_set *set, const char *text)
{
	const char *number = text + (*text == 'V' || *text == 'v');
	const struct migration *found = NULL;
	char version[VERSION_SIZE];
	size_t length;

	if (set->layout == LAYOUT_PRISMA) {
		found = set_find(set, text, NULL);
	} else if (set->layout == LAYOUT_DIESEL) {
		version_of_diesel(text, version);
		found = set_find(set, version, NULL);
	} else if ((length = version_parse(number, "._", version)) > 0 && number[length] == '\0') {
		return set_find(set, version, NULL);
	}
	return found != NULL ? found : find_by_name(set, text);
}

struct mg_id
migration_checksum(const struct migration *migration, size_t statements)
{
	return statements == 0 ? mg_id_hash("", 0) : migration->statements[statements - 1].checksum;
}

static bool
add_listed(struct migration_set *set, const struct mgc_migration *given,
    const struct mgc_migrate_options *options, struct mg_error *error)
{
	struct mg_buffer text = { 0 };
	struct migration *migration;
	char version[VERSION_SIZE];
	size_t length;
	bool ok;

	if (given->version == NULL || given->name == NULL || *given->name == '\0')
		return mg_fail(
		    error, MG_MIGRATION_REFUSED, "a migration needs a version and a name");
	length = version_parse(given->version, ".", version);
	if (length == 0 || given->version[length] != '\0')
		return mg_fail(error, MG_MIGRATION_REFUSED,
		    "%s: \"%s\" is not a version such as 7 or 1.2", given->name, given->version);
	if ((migration = set_add(set, version, given->name, error)) == NULL)
		return false;
	if (given->sql == NULL) {
		migration->in_code = true;
		return true;
	}
	ok = mg_buffer_puts(&text, given->sql)
	    ? script_parse(set, migration, &text, options, error)
	    : mg_fail_errno(error, "could not read %s", given->name);
	mg_buffer_free(&text);
	return ok;
}

bool
set_load(
    struct migration_set *set, const struct mgc_migrate_options *options, struct mg_error *error)
{
	for (size_t i = 0; i < options->placeholder_count; i++)
		if (strchr(options->placeholders[i], '=') == NULL)
			return mg_fail(error, MG_MIGRATION_REFUSED,
			    "the placeholder \"%s\" is not of the form NAME=VALUE",
			    options->placeholders[i]);
	if (options->directory != NULL && options->migration_count > 0)
		return mg_fail(error, MG_MIGRATION_REFUSED,
		    "give a directory or a list of migrations, not both");
	if (options->directory == NULL) {
		for (size_t i = 0; i < options->migration_count; i++)
			if (!add_listed(set, &options->migrations[i], options, error))
				return false;
		return set_order(set, error);
	}
	if (!directory_scan(set, options->directory, error))
		return false;
	if (set->count == 0)
		return mg_fail(error, MG_MIGRATION_REFUSED,
		    "there are no migrations in %s; \"mgctl migrate new\" makes the first",
		    options->directory);
	for (size_t i = 0; i < set->count; i++)
		if (!directory_read(set, &set->all[i], options, error))
			return false;
	return true;
}

void
set_free(struct migration_set *set)
{
	for (size_t i = 0; i < set->count; i++) {
		struct migration *migration = &set->all[i];

		for (size_t k = 0; k < migration->count; k++)
			json_decref(migration->statements[k].sql);
		free(migration->statements);
		free(migration->version);
		free(migration->name);
	}
	free(set->all);
	*set = (struct migration_set){ 0 };
}
