/* The next migration of a directory, named and marked like its last one. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "protocol/system/file.h"
#include "tools/libmg/migrate/source/directory.h"
#include "tools/libmg/migrate/source/version.h"
#include "tools/libmg/outcome.h"

#define SLUG_SIZE 128
#define FIRST_VERSION "0001"
#define STAMP_FORMAT "%Y%m%d%H%M%S"
#define STAMP_DIGITS 14
#define DIESEL_STAMP_FORMAT "%Y-%m-%d-%H%M%S"

static const char *const templates[] = {
	[DIALECT_PLAIN] = "",
	[DIALECT_GOOSE] = "-- +goose Up\n\n-- +goose Down\n",
	[DIALECT_DBMATE] = "-- migrate:up\n\n-- migrate:down\n",
	[DIALECT_SQL_MIGRATE] = "-- +migrate Up\n\n-- +migrate Down\n",
};

/* The words of the name, joined by underscores: safe as part of a path. */
static bool
make_slug(const char *name, char slug[SLUG_SIZE], struct mg_error *error)
{
	size_t length = 0;
	bool gap = false;

	for (const char *at = name; *at != '\0'; at++) {
		bool letter = (*at | 0x20) >= 'a' && (*at | 0x20) <= 'z';

		if (!letter && (*at < '0' || *at > '9') && (unsigned char)*at < 0x80) {
			gap = length > 0;
			continue;
		}
		if (length + 2 >= SLUG_SIZE)
			return mg_fail(error, MG_MIGRATION_REFUSED, "the name is too long");
		if (gap)
			slug[length++] = '_';
		slug[length++] = *at;
		gap = false;
	}
	slug[length] = '\0';
	return length > 0 ||
	    mg_fail(error, MG_MIGRATION_REFUSED, "the name \"%s\" has no letter or digit", name);
}

/* The time that a version spells, or 0. */
static time_t
time_of(const char *version)
{
	struct tm parts = { 0 };

	if (strspn(version, VERSION_DIGITS) < STAMP_DIGITS ||
	    strptime(version, STAMP_FORMAT, &parts) == NULL)
		return 0;
	return timegm(&parts);
}

/* Counts up the last number of the version, as it is spelled, keeping its width. */
static void
next_number(const char *spelled, const char *separators, char version[VERSION_SIZE])
{
	size_t length = version_parse(spelled, separators, version), start = length;

	while (start > 0 && strchr(VERSION_DIGITS, spelled[start - 1]) != NULL)
		start--;
	snprintf(version, VERSION_SIZE, "%.*s%0*" PRIuMAX, (int)start, spelled,
	    (int)(length - start), strtoumax(spelled + start, NULL, 10) + 1);
}

/* A directory of times gets now, or the second after its last version if that is later. */
static void
next_version(
    const struct migration_set *set, const struct migration *last, char version[VERSION_SIZE])
{
	bool flyway = set->layout == LAYOUT_FLYWAY;
	time_t then = last != NULL ? time_of(last->version) : 0, next = MAX(time(NULL), then + 1);
	struct tm parts;

	gmtime_r(&next, &parts);
	if (last == NULL)
		snprintf(version, VERSION_SIZE, "%s", flyway ? "1" : FIRST_VERSION);
	else if (then == 0 && (flyway || set->layout == LAYOUT_NUMBERED))
		next_number(basename(last->name) + flyway, flyway ? "._" : ".", version);
	else if (set->layout == LAYOUT_DIESEL)
		strftime(version, VERSION_SIZE, DIESEL_STAMP_FORMAT, &parts);
	else
		strftime(version, VERSION_SIZE, STAMP_FORMAT, &parts);
}

static bool
write_new(char path[PATH_MAX], const char *stem, const char *suffix, const char *text,
    struct mg_error *error)
{
	size_t length = strlen(text);
	bool written;
	int fd;

	if (snprintf(path, PATH_MAX, "%s%s", stem, suffix) >= PATH_MAX)
		return mg_fail(error, MG_MIGRATION_REFUSED, "the path %s is too long", stem);
	if ((fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) == -1)
		return mg_fail_errno(error, "could not create %s", path);
	written = mg_file_write(fd, text, length, 0);
	return (close(fd) == 0 && written) || mg_fail_errno(error, "could not write %s", path);
}

static bool
make_folder(const char *path, struct mg_error *error)
{
	return mkdir(path, 0777) == 0 || errno == EEXIST ||
	    mg_fail_errno(error, "could not create the directory %s", path);
}

static bool
create(struct migration_set *set, const char *directory, const char *slug, char path[PATH_MAX],
    struct mg_error *error)
{
	struct migration *last = set->versioned > 0 ? &set->all[set->versioned - 1] : NULL;
	bool flyway = set->layout == LAYOUT_FLYWAY;
	char version[VERSION_SIZE], stem[PATH_MAX];

	if (set->journaled)
		return mg_fail(error, MG_MIGRATION_REFUSED,
		    "Drizzle keeps a journal of %s; run \"drizzle-kit generate --custom\"",
		    directory);
	if (last != NULL &&
	    !directory_read(
		set, last, &(struct mgc_migrate_options){ .directory = directory }, error))
		return false;
	next_version(set, last, version);
	if (last != NULL && set->layout != LAYOUT_NUMBERED && !flyway &&
	    time_of(last->version) == 0 && strcmp(version, last->name) < 0)
		return mg_fail(error, MG_MIGRATION_REFUSED,
		    "a folder named by the time would sort before %s; make the next one by hand",
		    last->name);
	if (snprintf(stem, sizeof stem, "%s%s%s%s%s%s", directory,
		has_suffix(directory, "/") ? "" : "/", flyway ? "V" : "", version,
		flyway ? "__" : "_", slug) >= PATH_MAX)
		return mg_fail(error, MG_MIGRATION_REFUSED, "the path %s is too long", directory);
	if (set->layout == LAYOUT_PRISMA)
		return make_folder(stem, error) &&
		    write_new(path, stem, "/" FILE_PRISMA, "", error);
	if (set->layout == LAYOUT_DIESEL)
		return make_folder(stem, error) &&
		    write_new(path, stem, "/" FILE_DOWN, "", error) &&
		    write_new(path, stem, "/" FILE_DIESEL, "", error);
	if (last != NULL && has_suffix(last->name, SUFFIX_UP))
		return write_new(path, stem, SUFFIX_DOWN, "", error) &&
		    write_new(path, stem, SUFFIX_UP, "", error);
	return write_new(
	    path, stem, ".sql", templates[last != NULL ? last->dialect : DIALECT_PLAIN], error);
}

bool
mgc_migrate_new(const char *directory, const char *name, char *path, size_t path_size,
    struct mgc_outcome *outcome)
{
	struct migration_set set = { 0 };
	char slug[SLUG_SIZE], made[PATH_MAX];
	struct mg_error error;
	bool ok = make_slug(name, slug, &error) && make_folder(directory, &error) &&
	    directory_scan(&set, directory, &error) && create(&set, directory, slug, made, &error);

	set_free(&set);
	if (!ok)
		return outcome_bad_migrations(outcome, &error);
	snprintf(path, path_size, "%s", made);
	outcome_clear(outcome);
	return true;
}
