#include "supervisor/store/catalog/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/file.h"
#include "supervisor/base/log.h"

#define WALK_DESCRIPTORS 8

struct path
path_join(const char *directory, const char *name)
{
	struct path path;

	/* Cut short, it might name something else. */
	if (snprintf(path.text, sizeof path.text, "%s/%s", directory, name) >=
	    (int)sizeof path.text)
		path.text[0] = '\0';
	return path;
}

struct path
folder_of(const char *tenant_name)
{
	return path_join(MG_DIR_TENANTS, tenant_name);
}

bool
folder_exists(const char *path)
{
	return access(path, F_OK) == 0 || errno != ENOENT;
}

int64_t
folder_file_size(const char *tenant_name, const char *name)
{
	struct stat status;

	return stat(path_join(folder_of(tenant_name).text, name).text, &status) == 0
	    ? status.st_size
	    : 0;
}

bool
folder_lacks_database(const char *directory)
{
	struct stat file;

	return stat(path_join(directory, MG_FILE_DATABASE).text, &file) == -1 ? errno == ENOENT
									      : file.st_size == 0;
}

bool
folder_make(const char *path, struct mg_error *error)
{
	return mkdir(path, 0700) == 0 || errno == EEXIST ||
	    mg_fail_errno(error, "could not make the folder %s", path);
}

bool
folder_add_database(const char *directory, struct mg_error *error)
{
	struct path path = path_join(directory, MG_FILE_DATABASE);
	MG_AUTO_FD fd = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd != -1 || errno == EEXIST || mg_fail_errno(error, "could not make %s", path.text);
}

bool
folder_sync(const char *path, struct mg_error *error)
{
	MG_AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);

	return (fd != -1 && fsync(fd) == 0) || mg_fail_errno(error, "could not sync %s", path);
}

static bool
sync_parent(const char *path, struct mg_error *error)
{
	return folder_sync(dirname(path_join(".", path).text), error);
}

bool
folder_rename(const char *from, const char *to, struct mg_error *error)
{
	if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
		return true;
	return errno == EEXIST ? mg_fail(error, MG_CONSTRAINT_FAILED, "%s exists already", to)
			       : mg_fail_errno(error, "could not move %s to %s", from, to);
}

bool
folder_move(const char *from, const char *to, struct mg_error *error)
{
	if (!folder_rename(from, to, error))
		return false;
	if (sync_parent(to, error) && sync_parent(from, error))
		return true;
	if (rename(to, from) == -1)
		log_event("move-failed", "from=%s to=%s %s", to, from, strerror(errno));
	return false;
}

static int
remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
	(void)status, (void)type, (void)where;
	if (remove(path) == -1 && errno != ENOENT)
		log_event("remove-failed", "path=%s %s", path, strerror(errno));
	return 0;
}

void
folder_remove(const char *path)
{
	nftw(path, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void
folder_discard(const char *path)
{
	struct mg_error error;

	if (folder_sync(MG_DIR_STAGING, &error))
		folder_remove(path);
}

bool
folder_each(const char *path, bool (*visit)(void *, const char *, struct mg_error *), void *arg,
    struct mg_error *error)
{
	DIR *directory = opendir(path);
	const struct dirent *entry;
	bool ok = true;

	if (directory == NULL)
		return errno == ENOENT || mg_fail_errno(error, "could not open %s", path);
	for (errno = 0; ok && (entry = readdir(directory)) != NULL; errno = 0)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			ok = visit(arg, entry->d_name, error);
	if (ok && errno != 0)
		ok = mg_fail_errno(error, "could not read %s", path);
	closedir(directory);
	return ok;
}

void
folder_read(const char *directory, const char *name, char *text, size_t size)
{
	MG_AUTO_FD fd =
	    open(path_join(directory, name).text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	ssize_t length = fd != -1 ? read(fd, text, size - 1) : 0;

	text[length > 0 ? length : 0] = '\0';
	text[strcspn(text, "\n")] = '\0';
}

bool
folder_write(
    const char *directory, const char *name, const char *text, bool sync, struct mg_error *error)
{
	struct path path = path_join(directory, name);
	/* Made out of every worker's reach, and where the next start clears up after a crash. */
	char draft[] = MG_DIR_STAGING "/draft-XXXXXX";
	int fd = mkostemp(draft, O_CLOEXEC);
	bool ok = fd != -1 && dprintf(fd, "%s\n", text) > 0 && (!sync || fsync(fd) == 0) &&
	    rename(draft, path.text) == 0;

	if (!ok)
		mg_fail_errno(error, "could not write %s", path.text);
	if (!ok && fd != -1)
		unlink(draft);
	if (fd != -1)
		close(fd);
	return ok && (!sync || folder_sync(directory, error));
}
