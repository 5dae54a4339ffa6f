#include "worker/process/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/ipc/message.h"
#include "protocol/system/fault.h"

#define FD_BITS 31

/* Each condition has the form (argument & mask) == value. */
struct condition {
	unsigned argument;
	uint64_t mask, value;
};

struct rule {
	int call;
	struct condition when[2]; /* those with a mask must all hold */
};

/* clang-format off */
#define ALLOW(name) { .call = SCMP_SYS(name) }
#define ALLOW_IF(name, ...) { SCMP_SYS(name), { __VA_ARGS__ } }
#define IS(argument, value) { argument, UINT64_MAX, value }
#define LACKS(argument, bits) { argument, bits, 0 }

static const struct rule rules[] = {
	/* Files. Landlock says which. Its first versions do not see O_TRUNC on a read-only open. */
	ALLOW_IF(openat, LACKS(2, O_TRUNC)),
	ALLOW_IF(openat, { 2, O_ACCMODE, O_WRONLY }),
	ALLOW_IF(openat, { 2, O_ACCMODE, O_RDWR }),
	ALLOW(read), ALLOW(write), ALLOW(pread64), ALLOW(pwrite64), ALLOW(readv), ALLOW(writev),
	ALLOW(lseek), ALLOW(ftruncate), ALLOW(fsync), ALLOW(fdatasync),
	ALLOW(copy_file_range), ALLOW(sendfile), ALLOW(getdents64), ALLOW(fchdir),
	ALLOW(stat), ALLOW(lstat), ALLOW(fstat), ALLOW(newfstatat), ALLOW(statfs), ALLOW(fstatfs),
	ALLOW(access), ALLOW(faccessat), ALLOW(faccessat2),
	ALLOW(unlink), ALLOW(unlinkat), ALLOW(rename), ALLOW(renameat), ALLOW(renameat2),
	ALLOW(link), ALLOW(linkat),

	/* Not F_SETOWN or F_SETLEASE, which signal; F_OFD_SETLK, which could undo MG_FD_LOCK; or
	 * F_SETFL, which could make mgd block on a pipe that they share. */
	ALLOW_IF(fcntl, IS(1, F_SETLK)), ALLOW_IF(fcntl, IS(1, F_GETLK)),
	ALLOW_IF(fcntl, IS(1, F_GETFD)), ALLOW_IF(fcntl, IS(1, F_SETFD)),
	ALLOW_IF(fcntl, IS(1, F_DUPFD_CLOEXEC)), ALLOW_IF(fcntl, IS(1, F_SETPIPE_SZ)),

	/* Memory, none of it executable. */
	ALLOW_IF(mmap, LACKS(2, PROT_EXEC)), ALLOW_IF(mprotect, LACKS(2, PROT_EXEC)),
	ALLOW(munmap), ALLOW(mremap), ALLOW(brk), ALLOW(madvise),

	/* The socket to mgd, and a stream's pipe. */
	ALLOW(sendmsg), ALLOW(recvmsg), ALLOW(pipe2), ALLOW(poll), ALLOW(ppoll),

	/* The process itself. */
	ALLOW(clock_gettime), ALLOW(gettimeofday), ALLOW(clock_nanosleep), ALLOW(getrandom),
	ALLOW(getpid), ALLOW(gettid), ALLOW(getppid), ALLOW(getuid), ALLOW(geteuid),
	ALLOW(sysinfo), ALLOW(futex), ALLOW(sched_yield), ALLOW(restart_syscall),
	ALLOW(rt_sigaction), ALLOW(rt_sigprocmask), ALLOW(rt_sigreturn), ALLOW(sigaltstack),
	ALLOW(exit), ALLOW(exit_group),

	/* Starting a worker. All but the first can only take rights away. */
	ALLOW_IF(clone, IS(0, FILTER_CLONE_FLAGS)),
	ALLOW_IF(prctl, IS(0, PR_SET_PDEATHSIG), IS(1, SIGKILL)),
	ALLOW_IF(prctl, IS(0, PR_SET_NAME)),
	ALLOW_IF(prlimit64, IS(0, 0)),
	ALLOW(landlock_create_ruleset), ALLOW(landlock_add_rule), ALLOW(landlock_restrict_self),
};
/* clang-format on */

static int
allow(scmp_filter_ctx filter, const struct rule *rule)
{
	struct scmp_arg_cmp checks[sizeof rule->when / sizeof *rule->when];
	unsigned count = 0;

	for (; count < sizeof checks / sizeof *checks && rule->when[count].mask != 0; count++) {
		const struct condition *when = &rule->when[count];

		checks[count] =
		    SCMP_CMP(when->argument, SCMP_CMP_MASKED_EQ, when->mask, when->value);
	}
	return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, rule->call, count, checks);
}

/* Any descriptor but the lock, by which the next mgd knows that this worker still lives. The
 * kernel ignores an argument's upper half, so "differs" has to be spelled out bit by bit. */
static int
allow_close(scmp_filter_ctx filter)
{
	int result = 0;

	for (uint64_t bit = 1; result == 0 && bit < UINT64_C(1) << FD_BITS; bit <<= 1)
		result = allow(filter,
		    &(struct rule){ SCMP_SYS(close), { { 0, bit, ~(uint64_t)MG_FD_LOCK & bit } } });
	return result;
}

static _Noreturn void
compile(int out)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int result;

	errno = 0;
	result = filter != NULL ? allow_close(filter) : -ENOMEM;
	for (size_t i = 0; result == 0 && i < sizeof rules / sizeof *rules; i++)
		result = allow(filter, &rules[i]);
	/* raise() and abort() must still end the process that calls them. */
	if (result == 0)
		result = seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(tgkill), 0);
	if (result == 0)
		result = seccomp_export_bpf(filter, out);
	/* After a failed allocation libseccomp may leave a rule out, and report success. */
	_exit(errno == ENOMEM ? ENOMEM : -result);
}

/* In a process of its own, because libseccomp leaves the heap full of holes, and each worker would
 * then copy a page for every few bytes that it allocates. Fails with errno set. */
static bool
compile_apart(int out)
{
	pid_t parent = getpid(), compiler = fork();
	int status;

	if (compiler == 0) {
		/* libseccomp can spin after a failed allocation, and this process has MG_FD_LOCK.
		 */
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) == -1 || getppid() != parent)
			_exit(ECANCELED);
		mg_fault("compile-filter");
		compile(out);
	}
	if (compiler == -1 || waitpid(compiler, &status, 0) == -1)
		return false;
	errno = WIFEXITED(status) ? WEXITSTATUS(status) : ECANCELED;
	return status == 0;
}

bool
filter_install(struct mg_error *error)
{
	struct sock_filter code[BPF_MAXINSNS];
	int file = memfd_create("filter", 0);
	ssize_t size = file != -1 && compile_apart(file) ? pread(file, code, sizeof code, 0) : -1;
	struct sock_fprog program = { (unsigned short)((size_t)size / sizeof *code), code };

	return (size != -1 && close(file) == 0 &&
		   prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0) ||
	    mg_fail_errno(error, "could not install the seccomp filter");
}
