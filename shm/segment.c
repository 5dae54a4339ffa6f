#include "shm/segment.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_SIZE 128
#define RANDOM_DIGITS 16

static const char *
part_name(const struct mg_segments *segments, uint32_t part, char name[NAME_SIZE])
{
	if (part == MG_PART_INDEX || part == MG_PART_LOBBY)
		snprintf(name, NAME_SIZE, "/%s-%s", segments->prefix,
		    part == MG_PART_INDEX ? "index" : "lobby");
	else
		snprintf(name, NAME_SIZE, "/%s-%" PRIu32, segments->prefix, part);
	return name;
}

/* Visits the objects of this data directory: removes them all, or stops at the first. Leaves in
 * the prefix that first object's, or else the part before the random number. */
static bool
scan(struct mg_segments *segments, int data_fd, bool remove)
{
	struct stat data, object;
	struct dirent *entry;
	bool found = false;
	size_t length;
	DIR *dir;

	if (fstat(data_fd, &data) == -1 || (dir = opendir("/dev/shm")) == NULL)
		return false;
	length = (size_t)snprintf(segments->prefix, sizeof segments->prefix, "mudguard-%jx-%jx-",
	    (uintmax_t)data.st_dev, (uintmax_t)data.st_ino);
	while (!found && (entry = readdir(dir)) != NULL) {
		if (strncmp(entry->d_name, segments->prefix, length) != 0 ||
		    fstatat(dirfd(dir), entry->d_name, &object, AT_SYMLINK_NOFOLLOW) == -1 ||
		    object.st_uid != data.st_uid)
			continue;
		if (remove) {
			unlinkat(dirfd(dir), entry->d_name, 0);
			continue;
		}
		snprintf(segments->prefix + length, sizeof segments->prefix - length, "%.*s",
		    RANDOM_DIGITS, entry->d_name + length);
		found = true;
	}
	closedir(dir);
	errno = ENOENT;
	return remove || found;
}

bool
mg_segments_claim(struct mg_segments *segments, int data_fd)
{
	uint64_t random;
	size_t length;

	if (!scan(segments, data_fd, true) || getentropy(&random, sizeof random) == -1)
		return false;
	length = strlen(segments->prefix);
	snprintf(segments->prefix + length, sizeof segments->prefix - length, "%0*" PRIx64,
	    RANDOM_DIGITS, random);
	return true;
}

bool
mg_segments_find(struct mg_segments *segments, int data_fd)
{
	return scan(segments, data_fd, false);
}

static void *
map(int fd, size_t size, bool writable)
{
	void *memory = mmap(NULL, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

void *
mg_segment_create(const struct mg_segments *segments, uint32_t part, size_t size, int *fd)
{
	char name[NAME_SIZE];
	void *memory = NULL;

	*fd = shm_open(part_name(segments, part, name), O_RDWR | O_CREAT | O_EXCL, 0600);
	if (*fd == -1)
		return NULL;
	if (ftruncate(*fd, (off_t)size) == -1 || (memory = map(*fd, size, true)) == NULL) {
		int cause = errno;

		shm_unlink(name);
		close(*fd);
		*fd = -1;
		errno = cause;
	}
	return memory;
}

void *
mg_segment_attach(const struct mg_segments *segments, uint32_t part, size_t size, bool writable)
{
	char name[NAME_SIZE];
	int fd = shm_open(part_name(segments, part, name), writable ? O_RDWR : O_RDONLY, 0);
	void *memory = NULL;
	struct stat object;

	if (fd == -1)
		return NULL;
	/* One that is still being created counts as not there yet. */
	if (fstat(fd, &object) == 0 && (size_t)object.st_size >= size && object.st_blocks > 0)
		memory = map(fd, size, writable);
	else
		errno = ENOENT;
	close(fd);
	return memory;
}

bool
mg_segment_reserve(int fd, size_t size)
{
	return fallocate(fd, 0, 0, (off_t)size) == 0;
}

void
mg_segment_remove(const struct mg_segments *segments, uint32_t part)
{
	char name[NAME_SIZE];

	shm_unlink(part_name(segments, part, name));
}
