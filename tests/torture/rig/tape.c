#include "tests/torture/rig/tape.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOLD_US 200

static struct tape *tape;
static size_t capacity;
static pid_t first_pid;
static bool is_mgd;
static _Thread_local bool doomed;

/* Not through mg_fault_directory(): the fork server closes what it finds open at its start. */
__attribute__((constructor)) static void
attach(void)
{
	const char *path = getenv("MG_FAULTS");
	int folder = path != NULL ? open(path, O_PATH | O_CLOEXEC) : -1;
	int fd = openat(folder, "tape", O_RDWR | O_CLOEXEC);
	struct stat file;

	if (fd != -1) {
		void *memory = fstat(fd, &file) == 0
		    ? mmap(NULL, (size_t)file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
		    : MAP_FAILED;

		if (memory == MAP_FAILED)
			abort();
		tape = memory;
		capacity = (size_t)file.st_size - sizeof *tape;
		first_pid = getpid();
		is_mgd = strcmp(program_invocation_short_name, "mgd") == 0;
		close(fd);
	}
	if (folder != -1)
		close(folder);
}

static struct trap *
trap_for(enum call call)
{
	struct trap *traps = tape->traps;

	if (is_mgd)
		return traps[ROLE_MGD].calls & call ? &traps[ROLE_MGD] : NULL;
	if (((traps[ROLE_FORK_SERVER].calls | traps[ROLE_WORKER].calls) & call) == 0)
		return NULL;
	traps += getpid() == first_pid ? ROLE_FORK_SERVER : ROLE_WORKER;
	return traps->calls & call ? traps : NULL;
}

bool
trap_springs(enum call call)
{
	return trap_springs_on(call, 0);
}

bool
trap_springs_on(enum call call, uint64_t inode)
{
	struct trap *trap = tape != NULL ? trap_for(call) : NULL;
	int32_t left, effect, releases;

	if (trap == NULL)
		return false;
	releases = trap->releases; /* first, so that a trap lifted just now cannot hold for good */
	if ((trap->calls & call) == 0 || (trap->inode != 0 && trap->inode != inode))
		return false;
	effect = trap->effect;
	left = atomic_fetch_sub(&trap->countdown, 1);
	if (left > 1 || (left < 1 && !trap->lasting))
		return false;
	trap->hits++;
	if (effect == TRAP_HOLD) {
		while (trap->releases == releases)
			usleep(HOLD_US);
		return false;
	}
	doomed = effect < 0;
	if (effect > 0 || effect == TRAP_FAIL_AND_KILL) {
		errno = effect > 0 ? effect : EIO;
		return true;
	}
	if (effect == TRAP_KILL_BEFORE)
		trap_after_call();
	return false;
}

void
trap_after_call(void)
{
	if (doomed)
		raise(SIGKILL);
}

struct tape *
tape_get(void)
{
	return tape;
}

bool
tape_in_mgd(void)
{
	return is_mgd;
}

const struct clocks *
tape_clocks(void)
{
	static const struct clocks right;

	return tape != NULL ? &tape->clocks : &right;
}

bool
tape_is_recording(void)
{
	return tape != NULL && tape->recording;
}

struct event *
event_begin(
    enum event_kind kind, uint64_t inode, uint64_t argument, const void *bytes, size_t length)
{
	size_t size = roundup(sizeof(struct event) + length, sizeof(uint64_t));
	uint64_t start = atomic_fetch_add(&tape->length, size);
	struct event *event;

	if (start + size > capacity)
		abort();
	event = (struct event *)(tape->events + start);
	event->size = (uint32_t)size;
	event->kind = kind;
	event->inode = inode;
	event->argument = argument;
	if (length > 0)
		memcpy(event->bytes, bytes, length);
	return event;
}

int64_t
event_end(struct event *event, int64_t result)
{
	if (event != NULL) {
		event->result = result;
		event->ended = tape->length;
	}
	trap_after_call();
	return result;
}
