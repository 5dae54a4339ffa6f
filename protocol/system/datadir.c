#include "protocol/system/datadir.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* The WAL is looked at first, since a worker may be making both. */
bool
mg_database_is_lost(const char *folder)
{
	char path[PATH_MAX];
	struct stat file;
	bool has_wal;

	snprintf(path, sizeof path, "%s/" MG_FILE_DATABASE "-wal", folder);
	has_wal = access(path, F_OK) == 0;
	snprintf(path, sizeof path, "%s/" MG_FILE_DATABASE, folder);
	return stat(path, &file) == -1 ? errno == ENOENT : file.st_size == 0 && has_wal;
}

static struct flock
range(enum mg_lock lock, enum mg_lock_mode mode)
{
	static const short types[] = {
		[MG_UNLOCKED] = F_UNLCK, [MG_SHARED] = F_RDLCK, [MG_EXCLUSIVE] = F_WRLCK
	};

	return (struct flock){ .l_type = types[mode], .l_start = lock, .l_len = 1 };
}

int
mg_lock_open(int data_fd)
{
	return openat(data_fd, MG_FILE_LOCK, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
}

bool
mg_lock_set(int lock_fd, enum mg_lock lock, enum mg_lock_mode mode, bool wait)
{
	struct flock request = range(lock, mode);

	while (fcntl(lock_fd, wait ? F_OFD_SETLKW : F_OFD_SETLK, &request) == -1)
		if (errno != EINTR)
			return false;
	return true;
}

enum mg_lock_mode
mg_lock_probe(int lock_fd, enum mg_lock lock)
{
	struct flock request = range(lock, MG_EXCLUSIVE);

	if (fcntl(lock_fd, F_OFD_GETLK, &request) == -1 || request.l_type == F_UNLCK)
		return MG_UNLOCKED;
	return request.l_type == F_RDLCK ? MG_SHARED : MG_EXCLUSIVE;
}

struct sockaddr_un
mg_socket_address(int data_fd)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", data_fd,
	    MG_FILE_SOCKET);
	return address;
}
