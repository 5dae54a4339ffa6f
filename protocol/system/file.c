#include "protocol/system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define READ_SIZE (16 << 10)

bool
mg_file_write(int fd, const void *bytes, size_t length, uint64_t offset)
{
	for (size_t done = 0; done < length;) {
		ssize_t count =
		    pwrite(fd, (const char *)bytes + done, length - done, (off_t)(offset + done));

		if (count >= 0)
			done += (size_t)count;
		else if (errno != EINTR)
			return false;
	}
	return true;
}

bool
mg_file_read(int fd, struct mg_buffer *text, size_t limit)
{
	char chunk[READ_SIZE];
	ssize_t count;

	do {
		if ((count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk))) == -1 ||
		    !mg_buffer_add(text, chunk, (size_t)count))
			return false;
	} while (count > 0 && text->length <= limit);
	return true;
}

bool
mg_folder_sync(const char *path)
{
	MG_AUTO_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd != -1 && fsync(fd) == 0;
}

void
mg_file_close(const int *fd)
{
	int cause = errno;

	if (*fd != -1)
		close(*fd);
	errno = cause;
}
