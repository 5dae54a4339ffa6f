/* slow MICROSECONDS PROGRAM [ARGUMENT]...: becomes the program, on a disk whose syncs take that
 * much longer. A seccomp filter holds each fsync and fdatasync, of its children too, and a listener
 * lets it go on when its time is up. Syncs overlap freely, as on a network volume. */
#include <err.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shm/clock.h"

#define MOST_HELD 4096

static int
hold_syncs(void)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fsync, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fdatasync, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
	};
	struct sock_fprog filter = { sizeof steps / sizeof *steps, steps };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == -1)
		return -1;
	return (int)syscall(
	    SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
}

/* Until the program has gone. A call whose process died meanwhile cannot be answered. */
static void
answer(int listener, int program, int64_t delay_ns)
{
	static struct {
		uint64_t id;
		int64_t due_ns;
	} held[MOST_HELD];
	struct pollfd fds[] = { { listener, POLLIN, 0 }, { program, POLLIN, 0 } };
	size_t first = 0, end = 0;

	prctl(PR_SET_TIMERSLACK, 1);
	while (fds[1].revents == 0) {
		int64_t left_ns =
		    first < end ? held[first % MOST_HELD].due_ns - mg_now_ns() : MG_NS_PER_S;
		struct timespec left = { left_ns / MG_NS_PER_S, left_ns % MG_NS_PER_S };
		struct seccomp_notif call = { 0 };

		if (left_ns <= 0 || end - first == MOST_HELD) {
			ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
			    &(struct seccomp_notif_resp){ .id = held[first++ % MOST_HELD].id,
				.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE });
		} else if (ppoll(fds, 2, &left, NULL) > 0 && (fds[0].revents & POLLIN) &&
		    ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0) {
			held[end % MOST_HELD].id = call.id;
			held[end++ % MOST_HELD].due_ns = mg_now_ns() + delay_ns;
		}
	}
}

int
main(int argc, char **argv)
{
	int program = pidfd_open(getpid(), 0), listener;
	pid_t child;

	if (argc < 3)
		errx(2, "usage: slow MICROSECONDS PROGRAM [ARGUMENT]...");
	if (program == -1 || (listener = hold_syncs()) == -1 || (child = fork()) == -1)
		err(1, "could not hold the syncs");
	/* A grandchild, so that the program has no child that it does not know. */
	if (child == 0) {
		if (fork() == 0)
			answer(listener, program, strtol(argv[1], NULL, 10) * MG_NS_PER_US);
		_exit(0);
	}
	waitpid(child, NULL, 0);
	execv(argv[2], argv + 2);
	err(1, "could not run %s", argv[2]);
}
