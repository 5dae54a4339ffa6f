#include "tools/libmg/migrate/source/set.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>

#include "protocol/text/text.h"
#include "tools/libmg/migrate/source/directory.h"
#include "tools/libmg/migrate/source/script.h"
#include "tools/libmg/migrate/source/version.h"

#define BATCH_PREFIX "mg:batch "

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

static int
compare_versions(const struct migration_set *set, const char *a, const char *b)
{
	bool by_folder_name = set->layout == LAYOUT_PRISMA || set->layout == LAYOUT_DIESEL;

	return by_folder_name ? strcmp(a, b) : version_compare(a, b);
}

static const struct migration *
find_by_version(const struct migration_set *set, const char *version)
{
	const json_t *position = json_object_get(set->positions, version);

	return position != NULL ? &set->all[json_integer_value(position)] : NULL;
}

/* A journal may give another order than the versions do. */
int
set_compare(const struct migration_set *set, const char *a, const char *b)
{
	const struct migration *left = find_by_version(set, a), *right = find_by_version(set, b);

	if (left == NULL || right == NULL)
		return compare_versions(set, a, b);
	return (left > right) - (left < right);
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
		return compare_versions(set, version, b->version);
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
set_index(struct migration_set *set, struct mg_error *error)
{
	json_decref(set->positions);
	set->positions = json_object();
	for (size_t i = 0; i < set->count; i++) {
		const struct migration *migration = &set->all[i];
		const struct migration *other = migration->version != NULL
		    ? find_by_version(set, migration->version)
		    : set_find(set, NULL, migration->name);

		if (other != NULL && other != migration)
			return mg_fail(error, MG_MIGRATION_REFUSED,
			    "%s and %s have the same %s; rename the one that has not been applied",
			    other->name, migration->name,
			    migration->version != NULL ? "version" : "name");
		if (migration->version != NULL &&
		    json_object_set_new(
			set->positions, migration->version, json_integer((json_int_t)i)) != 0)
			return mg_fail_errno(error, "could not read the migrations");
	}
	return true;
}

/* wrangler, Drizzle and sql-migrate know a file by its whole name, and spell each number one way.
 */
static bool
shares_number(const struct migration *a, const struct migration *b)
{
	char number[VERSION_SIZE];
	size_t length = version_parse(a->name, ".", number);

	return version_parse(b->name, ".", number) == length &&
	    strncmp(a->name, b->name, length) == 0 && !has_suffix(a->name, SUFFIX_UP) &&
	    !has_suffix(b->name, SUFFIX_UP);
}

bool
set_order(struct migration_set *set, bool may_share, struct mg_error *error)
{
	char version[VERSION_SIZE];

	if (set->count > 1)
		qsort_r(set->all, set->count, sizeof *set->all, compare_migrations, set);
	for (size_t i = 0; may_share && i < set->count; i++) {
		struct migration *migration = &set->all[i];

		if ((i == 0 || !shares_number(migration - 1, migration)) &&
		    (i + 1 == set->count || !shares_number(migration, migration + 1)))
			continue;
		version_with_name(migration->name, version);
		free(migration->version);
		if ((migration->version = strdup(version)) == NULL)
			return mg_fail_errno(error, "could not read the migrations");
	}
	return set_index(set, error);
}

const struct migration *
set_find(const struct migration_set *set, const char *version, const char *name)
{
	const struct migration *found;
	char other[VERSION_SIZE];

	if (version == NULL) {
		for (size_t i = set->versioned; i < set->count; i++)
			if (compare_to(set, NULL, name, &set->all[i]) == 0)
				return &set->all[i];
		return NULL;
	}
	if ((found = find_by_version(set, version)) != NULL || name == NULL)
		return found;
	/* Another file with its number may have come or gone since the row was written. */
	if (strchr(version, '_') != NULL)
		version_parse(version, ".", other);
	else
		version_with_name(name, other);
	found = find_by_version(set, other);
	return found != NULL && strcmp(found->name, name) == 0 ? found : NULL;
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
	} else if (length > 0) {
		version_with_name(number, version);
		found = set_find(set, version, NULL);
	}
	return found != NULL ? found : find_by_name(set, text);
}

struct mg_id
migration_checksum(const struct migration *migration, size_t statements)
{
	return statements == 0 ? mg_id_hash("", 0) : migration->statements[statements - 1].checksum;
}

static bool
parse_listed(struct migration_set *set, struct migration *migration, enum part part,
    const struct mgc_migrate_options *options, struct mg_error *error)
{
	struct mg_buffer text = { 0 };
	bool ok = mg_buffer_puts(&text, options->migrations[migration->index].sql)
	    ? script_parse(set, migration, &text, part, options, error)
	    : mg_fail_errno(error, "could not read %s", migration->name);

	mg_buffer_free(&text);
	return ok;
}

static bool
add_listed(struct migration_set *set, const struct mgc_migration *given,
    const struct mgc_migrate_options *options, struct mg_error *error)
{
	struct migration *migration;
	char version[VERSION_SIZE];
	size_t length;

	if (given->version == NULL || given->name == NULL || *given->name == '\0')
		return mg_fail(
		    error, MG_MIGRATION_REFUSED, "a migration needs a version and a name");
	length = version_parse(given->version, ".", version);
	if (length == 0 || given->version[length] != '\0')
		return mg_fail(error, MG_MIGRATION_REFUSED,
		    "%s: \"%s\" is not a version such as 7 or 1.2", given->name, given->version);
	if ((migration = set_add(set, version, given->name, error)) == NULL)
		return false;
	if (given->sql != NULL && strncmp(given->sql, BATCH_PREFIX, strlen(BATCH_PREFIX)) == 0 &&
	    (migration->batch_table = strdup(given->sql + strlen(BATCH_PREFIX))) == NULL)
		return mg_fail_errno(error, "could not read %s", given->name);
	migration->in_code = given->sql == NULL || migration->batch_table != NULL;
	return migration->in_code || parse_listed(set, migration, PART_UP, options, error);
}

/* Gives the name's words, without those that say which way it goes. True if one says back. */
static bool
strip_direction(const char *name, char rest[NAME_MAX + 1])
{
	char words[NAME_MAX + 1], *state, *end = rest;
	bool back = false;

	snprintf(words, sizeof words, "%s", name);
	*end = '\0';
	for (char *word = strtok_r(words, "_-. ", &state); word != NULL;
	     word = strtok_r(NULL, "_-. ", &state))
		if (fnmatch("@(down|undo|rollback|revert)", word, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
			back = true;
		else if (strcasecmp(word, "up") != 0 && strcasecmp(word, "do") != 0)
			end = stpcpy(end, word);
	return back;
}

/* Since files may share a number, 1_a_down.sql would run beside 1_a.sql, and undo it. */
static bool
undoes_no_other(const struct migration_set *set, const char *name, struct mg_error *error)
{
	char rest[NAME_MAX + 1], other[NAME_MAX + 1];

	if (set->layout != LAYOUT_NUMBERED || !strip_direction(name, rest))
		return true;
	for (size_t i = 0; i < set->count; i++)
		if (!strip_direction(set->all[i].name, other) && strcmp(rest, other) == 0)
			return mg_fail(error, MG_MIGRATION_REFUSED,
			    "%s seems to undo %s, and would be run with it; end its name with %s",
			    name, set->all[i].name, SUFFIX_DOWN);
	return true;
}

/* goose and dbmate know a file by its number alone. */
static bool
may_share_number(const struct migration_set *set, size_t index, struct mg_error *error)
{
	const struct migration *migration = &set->all[index];

	if (set->layout != LAYOUT_NUMBERED || index == 0 ||
	    !shares_number(migration - 1, migration) ||
	    (migration->dialect != DIALECT_GOOSE && migration->dialect != DIALECT_DBMATE))
		return true;
	return mg_fail(error, MG_MIGRATION_REFUSED,
	    "%s and %s have the same version; rename the one that has not been applied",
	    migration[-1].name, migration->name);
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
		return set_order(set, false, error);
	}
	if (!directory_scan(set, options->directory, error))
		return false;
	if (set->count == 0)
		return mg_fail(error, MG_MIGRATION_REFUSED,
		    "there are no migrations in %s; \"mgctl migrate new\" makes the first",
		    options->directory);
	for (size_t i = 0; i < set->count; i++)
		if (!undoes_no_other(set, set->all[i].name, error) ||
		    !directory_read(set, &set->all[i], options, error) ||
		    !may_share_number(set, i, error))
			return false;
	return true;
}

bool
set_read_down(struct migration_set *set, struct migration *migration,
    const struct mgc_migrate_options *options, struct mg_error *error)
{
	struct migration *down;

	if (migration->in_code)
		return mg_fail(error, MG_MIGRATION_REFUSED, "%s is code, which has no down section",
		    migration->name);
	if ((down = migration->down = malloc(sizeof *down)) != NULL)
		*down = (struct migration){ .version = strdup(migration->version),
			.name = strdup(migration->name),
			.index = migration->index,
			.undoes = true,
			.placeholders = set->layout == LAYOUT_FLYWAY };
	if (down == NULL || down->version == NULL || down->name == NULL)
		return mg_fail_errno(error, "could not read %s", migration->name);
	return options->directory != NULL ? directory_read_down(set, down, options, error)
					  : parse_listed(set, down, PART_DOWN, options, error);
}

static void
free_members(struct migration *migration)
{
	for (size_t i = 0; i < migration->count; i++) {
		json_decref(migration->statements[i].sql);
		json_decref(migration->statements[i].batch_table);
	}
	free(migration->statements);
	free(migration->batch_table);
	free(migration->version);
	free(migration->name);
}

void
set_free(struct migration_set *set)
{
	for (size_t i = 0; i < set->count; i++) {
		if (set->all[i].down != NULL)
			free_members(set->all[i].down);
		free(set->all[i].down);
		free_members(&set->all[i]);
	}
	json_decref(set->positions);
	json_decref(set->undo_files);
	free(set->all);
	*set = (struct migration_set){ 0 };
}
