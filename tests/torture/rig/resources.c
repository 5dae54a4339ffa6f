/* The calls that are trapped but leave nothing on the disk. */
#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "tests/torture/rig/tape.h"

#define TRAPPED(call, failure, type, name, parameters, arguments) \
	type __real_##name parameters; \
	type __wrap_##name parameters; \
	type __wrap_##name parameters \
	{ \
		type result = trap_springs(call) ? (failure) : __real_##name arguments; \
\
		trap_after_call(); \
		return result; \
	}

/* clang-format off */
TRAPPED(CALL_MEMORY, NULL, void *, malloc, (size_t size), (size))
TRAPPED(CALL_MEMORY, NULL, void *, calloc, (size_t count, size_t size), (count, size))
TRAPPED(CALL_MEMORY, NULL, void *, realloc, (void *old, size_t size), (old, size))
TRAPPED(CALL_MEMORY, NULL, void *, reallocarray,
    (void *old, size_t count, size_t size), (old, count, size))
TRAPPED(CALL_MEMORY, NULL, char *, strdup, (const char *text), (text))

TRAPPED(CALL_SHARED_MEMORY, MAP_FAILED, void *, mmap,
    (void *at, size_t size, int access, int flags, int fd, off_t offset),
    (at, size, access, flags, fd, offset))
TRAPPED(CALL_SHARED_MEMORY, MAP_FAILED, void *, mmap64,
    (void *at, size_t size, int access, int flags, int fd, off_t offset),
    (at, size, access, flags, fd, offset))
TRAPPED(CALL_SHARED_MEMORY, -1, int, fallocate,
    (int fd, int mode, off_t offset, off_t size), (fd, mode, offset, size))
TRAPPED(CALL_SHARED_MEMORY | CALL_DESCRIPTOR, -1, int, shm_open,
    (const char *name, int flags, mode_t mode), (name, flags, mode))
TRAPPED(CALL_SHARED_MEMORY | CALL_DESCRIPTOR, -1, int, memfd_create,
    (const char *name, unsigned flags), (name, flags))

TRAPPED(CALL_DESCRIPTOR, NULL, DIR *, opendir, (const char *path), (path))
TRAPPED(CALL_DESCRIPTOR, -1, int, pipe2, (int *ends, int flags), (ends, flags))
TRAPPED(CALL_DESCRIPTOR, -1, int, socket,
    (int domain, int type, int protocol), (domain, type, protocol))
TRAPPED(CALL_DESCRIPTOR, -1, int, socketpair,
    (int domain, int type, int protocol, int *ends), (domain, type, protocol, ends))

TRAPPED(CALL_PROCESS, -1, pid_t, fork, (void), ())
TRAPPED(CALL_PROCESS, errno, int, posix_spawn,
    (pid_t *pid, const char *path, const void *files, const void *how, char **words, char **env),
    (pid, path, files, how, words, env))
TRAPPED(CALL_PROCESS, errno, int, pthread_create,
    (pthread_t *thread, const void *how, void *(*run)(void *), void *arg), (thread, how, run, arg))
TRAPPED(number == SYS_clone ? CALL_PROCESS : 0, -1, long, syscall,
    (long number, long a, long b, long c, long d, long e, long f), (number, a, b, c, d, e, f))

TRAPPED(CALL_READ, -1, ssize_t, pread64,
    (int fd, void *bytes, size_t length, off_t offset), (fd, bytes, length, offset))
TRAPPED(CALL_MESSAGE, -1, ssize_t, sendmsg,
    (int fd, const struct msghdr *message, int flags), (fd, message, flags))
/* clang-format on */

WRAP(int, pidfd_send_signal, int pidfd, int number, siginfo_t *info, unsigned flags)
{
	return number == SIGKILL && tape_get() != NULL && tape_get()->sparing
	    ? 0
	    : __real_pidfd_send_signal(pidfd, number, info, flags);
}
