/* supervisor/store/objects/folder.c: each object is a file, at its key below one folder.
 * A put writes and syncs a draft in .drafts/, gives it its name, and syncs the name's folder.
 * Once .drafts/ has been used it is not made again: without it, the folder's disk is not mounted.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "protocol/system/file.h"
#include "supervisor/store/objects/private.h"

#define DRAFTS ".drafts"
/* A younger one may belong to another node that shares the folder. */
#define DRAFT_ABANDONED_S 600
#define CHUNK_SIZE (256 << 10)

struct folder_store {
	struct objects objects;
	char root[PATH_MAX - OBJECTS_KEY_SIZE - 1];
	/* Held to make, use or remove a folder, so that a put finds each one synced, and keeps it.
	 */
	pthread_mutex_t lock;
	time_t swept_at;
	atomic_bool used;
};

struct file_path {
	char text[PATH_MAX];
};

static struct file_path
path_of(const struct folder_store *store, const char *key)
{
	struct file_path path;

	snprintf(path.text, sizeof path.text, "%s/%s", store->root, key);
	return path;
}

static struct file_path
parent_of(struct file_path path)
{
	struct file_path parent;

	snprintf(parent.text, sizeof parent.text, "%s", dirname(path.text));
	return parent;
}

/* Counts a request, and for one that failed, words errno. */
static bool
finish(struct objects *store, bool ok, const char *verb, const char *path, struct mg_error *error)
{
	store->requests++;
	if (ok)
		return true;
	store->failures++;
	return mg_fail_errno(error, "could not %s \"%s\"", verb, path);
}

/* Sets errno if it is not. */
static bool
is_mounted(const struct folder_store *store)
{
	if (!store->used || access(path_of(store, DRAFTS).text, F_OK) == 0)
		return true;
	errno = errno == ENOENT ? ENOMEDIUM : errno;
	return false;
}

/* Makes it first if need be, with those above it. */
static int
open_folder(const struct file_path *path)
{
	int fd = open(path->text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd == -1 && errno == ENOENT) {
		struct file_path above = parent_of(*path);
		MG_AUTO_FD parent = strcmp(above.text, path->text) != 0 ? open_folder(&above) : -1;

		if (parent == -1 || (mkdir(path->text, 0700) == -1 && errno != EEXIST))
			return -1;
		if (fsync(parent) == -1) {
			int cause = errno;

			rmdir(path->text);
			errno = cause;
			return -1;
		}
		fd = open(path->text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	}
	return fd;
}

/* Removes what a crash left behind. */
static void
sweep_drafts(struct folder_store *store, const char *drafts)
{
	time_t now = time(NULL);
	struct stat status;
	DIR *folder;

	if (labs(now - store->swept_at) < DRAFT_ABANDONED_S || (folder = opendir(drafts)) == NULL)
		return;
	store->swept_at = now;
	for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
		if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(status.st_mode) && now - status.st_mtime > DRAFT_ABANDONED_S)
			unlinkat(dirfd(folder), entry->d_name, 0);
	closedir(folder);
}

static int
open_draft(struct folder_store *store, struct file_path *draft)
{
	struct file_path drafts = path_of(store, DRAFTS);

	pthread_mutex_lock(&store->lock);
	sweep_drafts(store, drafts.text);
	MG_AUTO_FD folder = is_mounted(store) ? open_folder(&drafts) : -1;
	if (folder != -1)
		store->used = true;
	pthread_mutex_unlock(&store->lock);

	*draft = path_of(store, DRAFTS "/XXXXXX");
	return folder == -1 ? -1 : mkostemp(draft->text, O_CLOEXEC);
}

static bool
fill_draft(int fd, const struct object_source *source)
{
	MG_AUTO_BUFFER chunk = { 0 };

	if (source->fd == -1)
		return mg_file_write(fd, source->bytes, source->length, 0);
	for (uint64_t at = 0; at < source->length; at += chunk.length)
		if (!object_source_read(source, at, MIN(source->length - at, CHUNK_SIZE), &chunk) ||
		    !mg_file_write(fd, chunk.data, chunk.length, at))
			return false;
	return true;
}

/* A name that is taken is synced too, since the caller may take it for its own. */
static bool
name_draft(struct folder_store *store, const char *draft, const struct file_path *path,
    bool replace, bool *taken)
{
	struct file_path above = parent_of(*path);

	pthread_mutex_lock(&store->lock);
	MG_AUTO_FD parent = open_folder(&above);
	bool named = parent != -1 && (replace ? rename : link)(draft, path->text) == 0;
	*taken = !named && !replace && errno == EEXIST;
	pthread_mutex_unlock(&store->lock);

	return (named || *taken) && fsync(parent) == 0;
}

static bool
put(struct objects *objects, const char *key, const struct object_source *source, bool replace,
    struct mg_error *error)
{
	struct folder_store *store = (struct folder_store *)objects;
	struct file_path path = path_of(store, key), draft;
	MG_AUTO_FD fd = open_draft(store, &draft);
	bool taken = false;
	bool ok = finish(objects,
	    fd != -1 && fill_draft(fd, source) && fdatasync(fd) == 0 &&
		name_draft(store, draft.text, &path, replace, &taken),
	    "write", path.text, error);

	if (fd != -1 && !(ok && replace))
		unlink(draft.text);
	return ok && (!taken || mg_fail(error, MG_EXISTS, "\"%s\" exists already", path.text));
}

static bool
copy_out(int fd, struct object_sink *sink)
{
	struct object_source file = { .fd = fd };
	MG_AUTO_BUFFER chunk = { 0 };
	struct stat status;

	if (fstat(fd, &status) == -1)
		return false;
	file.length = (uint64_t)status.st_size;
	uint64_t length = MIN(sink->length, file.length - MIN(sink->offset, file.length));

	while (sink->taken < length)
		if (!object_source_read(&file, sink->offset + sink->taken,
			MIN(length - sink->taken, CHUNK_SIZE), &chunk) ||
		    !object_sink_add(sink, chunk.data, chunk.length))
			return false;
	return true;
}

static bool
get(struct objects *objects, const char *key, struct object_sink *sink, struct mg_error *error)
{
	struct file_path path = path_of((struct folder_store *)objects, key);
	MG_AUTO_FD fd = open(path.text, O_RDONLY | O_CLOEXEC);

	if (fd == -1 && errno == ENOENT && is_mounted((struct folder_store *)objects)) {
		objects->requests++;
		return mg_fail(error, MG_NOT_FOUND, "\"%s\" is missing", path.text);
	}
	return finish(objects, fd != -1 && copy_out(fd, sink), "read", path.text, error);
}

/* A folder's name ends in "/", so that it sorts as the keys in it do. */
struct entry {
	char *key;
	uint64_t size;
};

static int
compare_entries(const void *a, const void *b)
{
	return strcmp(((const struct entry *)a)->key, ((const struct entry *)b)->key);
}

/* Whether that file, or a folder of that name, can hold anything for the listing. */
static bool
may_match(const struct object_listing *listing, const char *key)
{
	size_t length = strlen(key);

	return object_key_valid(key) &&
	    strncmp(key, listing->prefix, MIN(length, strlen(listing->prefix))) == 0 &&
	    strncmp(key, listing->after, length) >= 0;
}

static bool
read_entries(
    DIR *folder, const char *below, const struct object_listing *listing, struct mg_buffer *entries)
{
	char key[2 * OBJECTS_KEY_SIZE + 1];
	const struct dirent *file;
	struct stat status;

	while (errno = 0, (file = readdir(folder)) != NULL) {
		int length = snprintf(key, sizeof key - 1, "%s%s", below, file->d_name);

		if (!may_match(listing, key))
			continue;
		if (fstatat(dirfd(folder), file->d_name, &status, 0) == -1) {
			if (errno == ENOENT)
				continue;
			return false;
		}
		if (S_ISDIR(status.st_mode))
			memcpy(key + length, "/", 2);

		struct entry entry = { strdup(key), (uint64_t)status.st_size };

		if (entry.key == NULL || !mg_buffer_add(entries, &entry, sizeof entry)) {
			free(entry.key);
			return false;
		}
	}
	return errno == 0;
}

/* "below" is empty, or ends in "/". */
static bool
list_below(const struct folder_store *store, const char *below, struct object_listing *listing)
{
	DIR *folder = opendir(path_of(store, below).text);
	MG_AUTO_BUFFER found = { 0 };

	if (folder == NULL)
		return errno == ENOENT && is_mounted(store);

	bool ok = read_entries(folder, below, listing, &found);
	struct entry *entries = (struct entry *)found.data;
	size_t count = found.length / sizeof *entries;

	closedir(folder);
	if (count > 0)
		qsort(entries, count, sizeof *entries, compare_entries);
	for (struct entry *entry = entries; count > 0; count--, entry++) {
		if (ok && entry->key[strlen(entry->key) - 1] != '/')
			object_listing_offer(listing, entry->key, entry->size);
		else if (ok && !listing->ended)
			ok = list_below(store, entry->key, listing);
		free(entry->key);
	}
	return ok;
}

static bool
list(struct objects *objects, struct object_listing *listing, struct mg_error *error)
{
	const struct folder_store *store = (struct folder_store *)objects;
	const char *slash = strrchr(listing->prefix, '/');
	char below[OBJECTS_KEY_SIZE];

	snprintf(below, sizeof below, "%.*s",
	    slash != NULL ? (int)(slash + 1 - listing->prefix) : 0, listing->prefix);
	bool ok = list_below(store, below, listing);

	return finish(objects, ok, "list", path_of(store, below).text, error);
}

/* Folders that this leaves empty go too. */
static bool
remove_object(struct objects *objects, const char *key, struct mg_error *error)
{
	struct folder_store *store = (struct folder_store *)objects;
	struct file_path path = path_of(store, key);

	if (!finish(objects, unlink(path.text) == 0 || errno == ENOENT, "delete", path.text, error))
		return false;
	pthread_mutex_lock(&store->lock);
	for (const char *slash = key; (slash = strchr(slash + 1, '/')) != NULL;) {
		path = parent_of(path);
		if (rmdir(path.text) == -1)
			break;
	}
	pthread_mutex_unlock(&store->lock);
	return true;
}

static bool
remove_all(struct objects *objects, const char *const *keys, size_t count, struct mg_error *error)
{
	for (size_t i = 0; i < count; i++)
		if (!remove_object(objects, keys[i], error))
			return false;
	return true;
}

static void
close_store(struct objects *objects)
{
	free(objects);
}

struct objects *
objects_open_folder(const char *path, struct mg_error *error)
{
	static const struct objects_kind kind = { put, get, list, remove_all, close_store };
	struct folder_store *store = NULL;

	if (strlen(path) >= sizeof store->root)
		errno = ENAMETOOLONG;
	else
		store = calloc(1, sizeof *store);
	if (store == NULL) {
		mg_fail_errno(error, "could not open \"%.200s\"", path);
		return NULL;
	}
	store->objects.kind = &kind;
	pthread_mutex_init(&store->lock, NULL);
	snprintf(store->root, sizeof store->root, "%s", path);
	return &store->objects;
}
