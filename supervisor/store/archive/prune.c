#include "supervisor/store/archive/prune.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "supervisor/store/catalog/folder.h"

static int64_t
changed_us(const struct mg_id *tenant, const struct archive_file *file)
{
	struct stat status;

	return stat(archive_path(tenant, file->name).text, &status) == -1
	    ? 0
	    : status.st_mtim.tv_sec * 1000000 + status.st_mtim.tv_nsec / 1000;
}

static size_t
second_base(const struct archive_files *files)
{
	size_t i = 0;

	for (int bases = 0; i < files->count && (bases += files->all[i].base) < 2;)
		i++;
	return i;
}

/* A base goes before its segments, so that what a crash leaves is no part of the history. */
bool
archive_prune(const struct mg_id *tenant, enum prune how, uint64_t epoch, struct holding *left,
    struct mg_error *error)
{
	struct archive_source source = archive_in_folder(MG_DIR_ARCHIVE, tenant);
	const struct archive_file *base = NULL;
	ARCHIVE_AUTO_FILES files = { 0 };
	size_t count;

	if (!source.list(&source, &files, error))
		return false;
	count = how == PRUNE_ALL ? files.count : archive_files_expired(&files, epoch);
	if (how == PRUNE_OLDEST ||
	    (how == PRUNE_OLDEST_OF_TWO && second_base(&files) < files.count))
		count = MAX(count, second_base(&files));
	for (size_t i = 0; i < count; i++) {
		struct archive_path path = archive_path(tenant, files.all[i].name);

		if (unlink(path.text) == -1 && errno != ENOENT)
			return mg_fail_errno(error, "could not remove %s", path.text);
	}
	*left = (struct holding){ 0 };
	for (size_t i = count; i < files.count; i++) {
		left->bytes += files.all[i].size;
		if (!files.all[i].base)
			continue;
		base = &files.all[i];
		if (++left->bases == 2)
			left->second_epoch = base->epoch;
	}
	if (base != NULL) {
		left->base_position = base->position;
		left->base_made_us = changed_us(tenant, base);
	}
	if (count < files.count)
		left->changed_us = changed_us(tenant, &files.all[files.count - 1]);
	else if (count > 0)
		folder_remove(archive_path(tenant, "").text);
	return true;
}

void
archive_to_trash(const struct mg_id *tenant, const char *kept)
{
	struct archive_path path = archive_path(tenant, "");

	if (rename(path.text, path_join(kept, MG_DIR_ARCHIVE).text) == -1)
		folder_remove(path.text);
}

void
archive_from_trash(const struct mg_id *tenant, const char *kept)
{
	rename(path_join(kept, MG_DIR_ARCHIVE).text, archive_path(tenant, "").text);
}
