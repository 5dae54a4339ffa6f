#include "tools/libmg/migrate/source/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/api/json.h"
#include "protocol/system/file.h"
#include "tools/libmg/migrate/source/script.h"
#include "tools/libmg/migrate/source/version.h"

#define MAX_FILE_MIB 64
#define MAX_DEPTH 8 /* of Flyway's subfolders; it also ends a loop of symbolic links */
#define DRIZZLE_JOURNAL "meta/_journal.json"

/* Migrations in these languages need their own tool's runtime. */
static const char *const code_suffixes[] = { ".go", ".java", ".class", ".kt", ".groovy", ".scala",
	".rs", ".js", ".mjs", ".cjs", ".ts", ".py", ".rb", ".php", ".sh", ".ps1", ".bat", NULL };

struct scan {
	struct migration_set *set;
	const char *directory;
	struct mg_error *error;
	/* An SQL file in a subfolder, which only Flyway would look at. */
	char stray[PATH_MAX];
};

bool
has_suffix(const char *name, const char *suffix)
{
	size_t length = strlen(name), tail = strlen(suffix);

	return length >= tail && strcasecmp(name + length - tail, suffix) == 0;
}

static bool
join(char path[PATH_MAX], const char *folder, const char *name, struct mg_error *error)
{
	if (snprintf(path, PATH_MAX, "%s%s%s", folder, *folder != '\0' ? "/" : "", name) < PATH_MAX)
		return true;
	return mg_fail(error, MG_MIGRATION_REFUSED, "the path of %s is too long", name);
}

/* An optional file that is missing leaves the text's data NULL. */
static bool
read_file(const char *directory, const char *name, bool optional, struct mg_buffer *text,
    struct mg_error *error)
{
	const size_t limit = (size_t)MAX_FILE_MIB << 20;
	char path[PATH_MAX];
	bool ok;
	int fd;

	if (!join(path, directory, name, error))
		return false;
	if ((fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) == -1)
		return (optional && (errno == ENOENT || errno == ENOTDIR)) ||
		    mg_fail_errno(error, "could not open %s", path);
	ok = mg_file_read(fd, text, limit) || mg_fail_errno(error, "could not read %s", path);
	close(fd);
	return ok &&
	    (text->length <= limit ||
		mg_fail(error, MG_MIGRATION_REFUSED, "%s is larger than %dMiB; split it", name,
		    MAX_FILE_MIB));
}

static bool
add(struct scan *scan, enum layout layout, const char *version, const char *name)
{
	struct migration_set *set = scan->set;
	struct migration *migration;

	if (set->count > 0 && set->layout != layout)
		return mg_fail(scan->error, MG_MIGRATION_REFUSED,
		    "%s and %s follow different tools' layouts, so they have no order",
		    set->all[0].name, name);
	set->layout = layout;
	if ((migration = set_add(set, version, name, scan->error)) == NULL)
		return false;
	migration->placeholders = layout == LAYOUT_FLYWAY;
	return true;
}

/* Flyway's V, U or B, a version, and then two underscores or the suffix. */
static bool
flyway_version(const char *file, char prefix, char version[VERSION_SIZE])
{
	size_t length = *file == prefix ? version_parse(file + 1, "._", version) : 0;
	const char *rest = file + 1 + length;

	return length > 0 && (strncmp(rest, "__", 2) == 0 || rest == strrchr(file, '.'));
}

static bool
numbered_version(const char *file, char version[VERSION_SIZE])
{
	size_t length = version_parse(file, ".", version);

	return length > 0 && file[length] != '\0' && strchr("_-.", file[length]) != NULL;
}

static bool
is_code(const char *file)
{
	for (const char *const *suffix = code_suffixes; *suffix != NULL; suffix++)
		if (has_suffix(file, *suffix))
			return !has_suffix(file, "_test.go");
	return false;
}

static bool
refuse(struct scan *scan, const char *name, const char *why)
{
	return mg_fail(scan->error, MG_MIGRATION_REFUSED, "%s: %s", name, why);
}

static bool
refuse_unnamed(struct scan *scan, const char *name)
{
	const char *file = basename(name);

	if (strncmp(file, "before", strlen("before")) == 0 ||
	    strncmp(file, "after", strlen("after")) == 0)
		return refuse(scan, name,
		    "Flyway's callbacks are not supported; make it a repeatable migration, R__name.sql");
	return refuse(scan, name,
	    "it is not named like a migration (1_name.sql, V1__name.sql, 1_name/up.sql); rename it, "
	    "or move it out of the directory");
}

/* Two for one version are noted as null: only a run that goes back need refuse them. */
static bool
add_undo(struct scan *scan, const char *version, const char *name)
{
	json_t *files = scan->set->undo_files;
	json_t *given = json_object_get(files, version) == NULL ? mg_json_text(name) : json_null();

	return json_object_set_new(files, version, given) == 0 ||
	    mg_fail_errno(scan->error, "could not read the migrations");
}

static bool
scan_file(struct scan *scan, const char *name, int depth)
{
	const char *file = basename(name);
	char version[VERSION_SIZE];
	bool repeatable = strncmp(file, "R__", strlen("R__")) == 0;
	bool flyway = repeatable || flyway_version(file, 'V', version);
	bool numbered = !flyway && depth == 0 && numbered_version(file, version);

	if ((flyway || numbered) && is_code(file))
		return refuse(scan, name,
		    has_suffix(file, ".go")
			? "Go migrations are not supported; write it in SQL"
			: "migrations that are programs are not supported; write it in SQL");
	if (!has_suffix(file, ".sql"))
		return true;
	if (has_suffix(file, SUFFIX_DOWN))
		return !numbered || add_undo(scan, version, name);
	if (flyway)
		return add(scan, LAYOUT_FLYWAY, repeatable ? NULL : version, name);
	if (numbered)
		return add(scan, LAYOUT_NUMBERED, version, name);
	if (flyway_version(file, 'U', version))
		return add_undo(scan, version, name);
	if (flyway_version(file, 'B', version))
		return refuse(scan, name,
		    "Flyway's baseline migrations are not supported; move it out of the directory");
	if (depth == 0)
		return refuse_unnamed(scan, name);
	if (*scan->stray == '\0')
		snprintf(scan->stray, sizeof scan->stray, "%s", name);
	return true;
}

static bool scan_folder(struct scan *, const char *folder, int depth);

/* The migration's name inside the directory, if the folder holds this file. */
static bool
holds(struct scan *scan, const char *folder, const char *file, char name[PATH_MAX])
{
	char path[PATH_MAX];

	return join(name, folder, file, scan->error) &&
	    join(path, scan->directory, name, scan->error) && access(path, F_OK) == 0;
}

static bool
scan_subfolder(struct scan *scan, const char *folder, int depth)
{
	char name[PATH_MAX], version[VERSION_SIZE];
	size_t before = scan->set->count;

	if (depth == 0 && holds(scan, folder, FILE_PRISMA, name))
		return add(scan, LAYOUT_PRISMA, folder, name);
	if (depth == 0 && holds(scan, folder, FILE_DIESEL, name)) {
		version_of_diesel(folder, version);
		return add(scan, LAYOUT_DIESEL, version, name);
	}
	if (depth == MAX_DEPTH)
		return refuse(scan, folder, "the folders are nested too deeply");
	if (!scan_folder(scan, folder, depth + 1))
		return false;
	if (depth == 0 && scan->set->count == before && strchr(folder, '_') != NULL &&
	    strspn(folder, VERSION_DIGITS) > 0)
		return refuse(scan, folder, "it holds neither " FILE_PRISMA " nor " FILE_DIESEL);
	return true;
}

static bool
scan_entry(struct scan *scan, const char *folder, const char *entry, int depth)
{
	char name[PATH_MAX], path[PATH_MAX];
	struct stat info;

	if (!join(name, folder, entry, scan->error) ||
	    !join(path, scan->directory, name, scan->error))
		return false;
	if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
		return scan_subfolder(scan, name, depth);
	return scan_file(scan, name, depth);
}

static int
is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static bool
scan_folder(struct scan *scan, const char *folder, int depth)
{
	struct dirent **entries;
	char path[PATH_MAX];
	bool ok = true;
	int count;

	if (!join(path, scan->directory, folder, scan->error))
		return false;
	if ((count = scandir(path, &entries, is_visible, versionsort)) == -1)
		return mg_fail_errno(scan->error, "could not read the directory %s", path);
	for (int i = 0; i < count; i++) {
		ok = ok && scan_entry(scan, folder, entries[i]->d_name, depth);
		free(entries[i]);
	}
	free(entries);
	return ok;
}

/* Drizzle runs what its journal lists, in that order. */
static bool
match_journal(struct migration_set *set, const json_t *entries, struct mg_error *error)
{
	size_t listed = json_array_size(entries);

	for (size_t i = 0; i < listed; i++) {
		const json_t *entry = json_array_get(entries, i);
		const char *tag = mg_json_cstring(json_object_get(entry, "tag"));
		struct migration found;
		char name[PATH_MAX];
		size_t at = i;

		snprintf(name, sizeof name, "%s.sql", tag != NULL ? tag : "");
		while (at < set->versioned && strcmp(set->all[at].name, name) != 0)
			at++;
		if (at >= set->versioned)
			return mg_fail(error, MG_MIGRATION_REFUSED,
			    DRIZZLE_JOURNAL " lists %s twice, or the directory lacks it", name);
		found = set->all[at];
		found.drizzle_time = json_integer_value(json_object_get(entry, "when"));
		set->all[at] = set->all[i];
		set->all[i] = found;
	}
	if (listed < set->count)
		return mg_fail(error, MG_MIGRATION_REFUSED,
		    "%s is not in " DRIZZLE_JOURNAL ", so Drizzle would not run it",
		    set->all[listed].name);
	set->journaled = true;
	return set_index(set, error);
}

static bool
read_journal(struct migration_set *set, const char *directory, struct mg_error *error)
{
	struct mg_buffer text = { 0 };
	json_t *journal = NULL;
	struct mg_error cause;
	bool ok = read_file(directory, DRIZZLE_JOURNAL, true, &text, error);

	if (ok && text.data != NULL && (ok = script_clean(&text, DRIZZLE_JOURNAL, error)))
		ok = (journal = mg_json_parse(text.data, text.length, &cause)) != NULL
		    ? match_journal(set, json_object_get(journal, "entries"), error)
		    : mg_fail(error, MG_MIGRATION_REFUSED, DRIZZLE_JOURNAL ": %s", cause.message);
	json_decref(journal);
	mg_buffer_free(&text);
	return ok;
}

bool
directory_scan(struct migration_set *set, const char *directory, struct mg_error *error)
{
	struct scan scan = { .set = set, .directory = directory, .error = error };

	if (*directory == '\0')
		return mg_fail(error, MG_MIGRATION_REFUSED, "the directory's name is empty");
	set->undo_files = json_object();
	if (!scan_folder(&scan, "", 0))
		return false;
	if (*scan.stray != '\0' && set->layout == LAYOUT_FLYWAY)
		return refuse_unnamed(&scan, scan.stray);
	return set_order(set, set->layout == LAYOUT_NUMBERED, error) &&
	    read_journal(set, directory, error);
}

/* The lines "key = value" of Flyway's NAME.sql.conf and of Diesel's metadata.toml. */
static bool
apply_settings(struct migration *migration, char *text, const char *name, struct mg_error *error)
{
	char *lines, *words;

	for (char *line = strtok_r(text, "\n", &lines); line != NULL;
	     line = strtok_r(NULL, "\n", &lines)) {
		const char *key = strtok_r(line, " \t=", &words);
		const char *value = key != NULL ? strtok_r(NULL, " \t=#", &words) : NULL;
		bool yes = value != NULL && strcasecmp(value, "true") == 0;
		bool either = yes || (value != NULL && strcasecmp(value, "false") == 0);

		if (key == NULL || *key == '#')
			continue;
		if (either &&
		    (strcmp(key, "executeInTransaction") == 0 ||
			strcmp(key, "run_in_transaction") == 0))
			migration->no_transaction = !yes;
		else if (either && strcmp(key, "placeholderReplacement") == 0)
			migration->placeholders = yes;
		else if (!(yes && strcmp(key, "shouldExecute") == 0) &&
		    !(value != NULL && strcmp(key, "encoding") == 0 &&
			(strcasecmp(value, "UTF-8") == 0 || strcasecmp(value, "UTF8") == 0)))
			return mg_fail(error, MG_MIGRATION_REFUSED, "%s: %s=%s is not supported",
			    name, key, value != NULL ? value : "");
	}
	return true;
}

static bool
read_settings(
    enum layout layout, struct migration *migration, const char *directory, struct mg_error *error)
{
	struct mg_buffer text = { 0 };
	char name[PATH_MAX];
	bool ok;

	if (layout == LAYOUT_FLYWAY)
		snprintf(name, sizeof name, "%s.conf", migration->name);
	else if (layout == LAYOUT_DIESEL)
		snprintf(name, sizeof name, "%.*s/metadata.toml",
		    (int)strcspn(migration->name, "/"), migration->name);
	else
		return true;
	ok = read_file(directory, name, true, &text, error) &&
	    (text.data == NULL ||
		(script_clean(&text, name, error) &&
		    apply_settings(migration, text.data, name, error)));
	mg_buffer_free(&text);
	return ok;
}

static bool
read_part(struct migration_set *set, struct migration *migration, enum part part,
    const struct mgc_migrate_options *options, struct mg_error *error)
{
	struct mg_buffer text = { 0 };
	bool ok = read_settings(set->layout, migration, options->directory, error) &&
	    read_file(options->directory, migration->name, false, &text, error) &&
	    script_parse(set, migration, &text, part, options, error);

	mg_buffer_free(&text);
	return ok;
}

bool
directory_read(struct migration_set *set, struct migration *migration,
    const struct mgc_migrate_options *options, struct mg_error *error)
{
	return read_part(set, migration, PART_UP, options, error);
}

bool
directory_read_down(struct migration_set *set, struct migration *down,
    const struct mgc_migrate_options *options, struct mg_error *error)
{
	struct scan scan = { .directory = options->directory, .error = error };
	const json_t *undo = json_object_get(set->undo_files, down->version);
	const char *file = json_string_value(undo);
	char folder[PATH_MAX], name[PATH_MAX];

	if (json_is_null(undo))
		return refuse(&scan, down->name, "it has more than one down file");
	snprintf(folder, sizeof folder, "%.*s", (int)strcspn(down->name, "/"), down->name);
	if ((set->layout == LAYOUT_PRISMA || set->layout == LAYOUT_DIESEL) &&
	    holds(&scan, folder, FILE_DOWN, name))
		file = name;
	if (file == NULL)
		return read_part(set, down, PART_DOWN, options, error);
	free(down->name);
	if ((down->name = strdup(file)) == NULL)
		return mg_fail_errno(error, "could not read %s", file);
	return read_part(set, down, PART_UP, options, error);
}
