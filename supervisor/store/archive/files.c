#include "supervisor/store/archive/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "protocol/system/datadir.h"

struct archive_file
archive_file_at(uint64_t position, uint64_t epoch, bool base)
{
	struct archive_file file = { .position = position, .epoch = epoch, .base = base };

	snprintf(file.name, sizeof file.name, "%016" PRIx64 "-%016" PRIx64 ".%s", position, epoch,
	    base ? "base" : "log");
	return file;
}

bool
archive_file_parse(const char *name, struct archive_file *out)
{
	char *rest;
	uint64_t position = strtoull(name, &rest, 16);
	uint64_t epoch = *rest == '-' ? strtoull(rest + 1, &rest, 16) : 0;

	*out = archive_file_at(position, epoch, strcmp(rest, ".base") == 0);
	return strcmp(name, out->name) == 0;
}

/* The index of the first file that does not sort before the name. */
static size_t
place_of(const struct archive_files *files, const char *name)
{
	size_t low = 0, high = files->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (strcmp(files->all[middle].name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool
archive_files_add(struct archive_files *files, const char *name, int64_t size)
{
	size_t place = place_of(files, name);
	struct archive_file file, *all = files->all;

	if (!archive_file_parse(name, &file))
		return true;
	file.size = size;
	if (place < files->count && strcmp(all[place].name, name) == 0) {
		if (size > all[place].size)
			all[place].size = size;
		return true;
	}
	if (files->count == files->capacity) {
		if ((all = reallocarray(all, 2 * files->count + 8, sizeof file)) == NULL)
			return false;
		files->all = all;
		files->capacity = 2 * files->count + 8;
	}
	memmove(&all[place + 1], &all[place], (files->count++ - place) * sizeof file);
	all[place] = file;
	/* A first base reaches back to its last commit only while no history lies before it. */
	for (size_t i = MAX(place, 2) - 1; i <= place + 1 && i + 1 < files->count; i++)
		if (all[i].base && all[i + 1].position == all[i].position)
			all[i].epoch = all[i + 1].epoch;
	return true;
}

void
archive_files_free(struct archive_files *files)
{
	free(files->all);
	*files = (struct archive_files){ 0 };
}

size_t
archive_files_expired(const struct archive_files *files, uint64_t epoch)
{
	size_t count = 0;

	for (size_t i = 0; i < files->count; i++)
		if (files->all[i].base && files->all[i].epoch < epoch)
			count = i;
	return count;
}

static bool
list_folder(
    const struct archive_source *source, struct archive_files *files, struct mg_error *error)
{
	const struct dirent *entry;
	char path[PATH_MAX];
	struct stat status;
	DIR *folder;
	bool ok = true;

	snprintf(path, sizeof path, "%s/%s", (const char *)source->arg,
	    mg_id_format(&source->tenant).text);
	if ((folder = opendir(path)) == NULL)
		return errno == ENOENT || mg_fail_errno(error, "could not list %s", path);
	for (errno = 0; ok && (entry = readdir(folder)) != NULL; errno = ok ? 0 : errno)
		ok = fstatat(dirfd(folder), entry->d_name, &status, 0) == 0
		    ? archive_files_add(files, entry->d_name, status.st_size)
		    : errno == ENOENT;
	ok = errno == 0 || mg_fail_errno(error, "could not list %s", path);
	closedir(folder);
	return ok;
}

static int
open_in_folder(
    const struct archive_source *source, const struct archive_file *file, struct mg_error *error)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof path, "%s/%s/%s", (const char *)source->arg,
	    mg_id_format(&source->tenant).text, file->name);
	if ((fd = open(path, O_RDONLY | O_CLOEXEC)) == -1)
		mg_fail_errno(error, "could not open %s", path);
	return fd;
}

struct archive_source
archive_in_folder(const char *root, const struct mg_id *tenant)
{
	return (struct archive_source){ *tenant, list_folder, open_in_folder, root };
}

struct archive_path
archive_path(const struct mg_id *tenant, const char *name)
{
	struct archive_path path;

	snprintf(
	    path.text, sizeof path.text, MG_DIR_ARCHIVE "/%s/%s", mg_id_format(tenant).text, name);
	return path;
}

bool
archive_missing(
    const struct archive_source *source, struct archive_file file, struct mg_error *error)
{
	return mg_fail(error, MG_QUERY_FAILED, "the archive's file %s/%s is missing",
	    mg_id_format(&source->tenant).text, file.name);
}
