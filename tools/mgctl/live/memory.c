#include "tools/mgctl/live/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/file.h"
#include "shm/tally.h"

/* A query moves at most once, from the lobby to its worker; the rest is for a retried start. */
#define MAX_MOVES 4
#define DEATH_WAIT_MS 1000

/* Segments outlive an mgd that was killed; its lock does not. */
static bool
supervised(int data_fd)
{
	MG_AUTO_FD lock_fd = openat(data_fd, MG_FILE_LOCK, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);

	if (lock_fd == -1)
		return false;
	return mg_lock_probe(lock_fd, MG_LOCK_SUPERVISOR) != MG_UNLOCKED;
}

const char *
memory_attach(struct memory *memory, int data_fd)
{
	const struct mg_segments *names = &memory->segments;
	const char *problem = NULL;

	memory_detach(memory);
	if (!supervised(data_fd))
		return NULL;
	if (!mg_segments_find(&memory->segments, data_fd) ||
	    !(memory->index =
		    mg_segment_attach(names, MG_PART_INDEX, sizeof(struct mg_index), false)) ||
	    !(memory->lobby =
		    mg_segment_attach(names, MG_PART_LOBBY, sizeof(struct mg_lobby), true)))
		problem = errno == ENOENT ? NULL : strerror(errno);
	else if (memory->index->version == MG_SHM_VERSION)
		return NULL;
	else if (memory->index->version != 0)
		problem = "mgd is of another version than mgctl; use the mgctl that came with it";
	memory_detach(memory);
	memory->missing = problem == NULL;
	return problem;
}

void
memory_detach(struct memory *memory)
{
	if (memory->index != NULL)
		munmap(memory->index, sizeof *memory->index);
	if (memory->lobby != NULL)
		munmap(memory->lobby, sizeof *memory->lobby);
	*memory = (struct memory){ 0 };
}

uint32_t
memory_entries(const struct memory *memory)
{
	uint32_t used = memory->index != NULL ? memory->index->used : 0;

	return used < MG_INDEX_ENTRIES ? used : MG_INDEX_ENTRIES;
}

static struct mg_block *
block_attach(const struct memory *memory, const struct live_query *seen)
{
	if (seen->entry.block == MG_PART_LOBBY)
		return &memory->lobby->blocks[seen->number];
	return mg_segment_attach(
	    &memory->segments, seen->entry.block, sizeof(struct mg_block), true);
}

static void
block_detach(const struct live_query *seen, struct mg_block *block)
{
	if (seen->entry.block != MG_PART_LOBBY)
		munmap(block, sizeof *block);
}

static void
copy_block(const struct memory *memory, struct live_query *seen)
{
	struct mg_block *block = block_attach(memory, seen);

	seen->missing = block == NULL;
	if (block == NULL)
		return;
	seen->word = mg_block_word(block, seen->entry.generation);
	memcpy(&seen->block, block, sizeof *block);
	seen->has_receipt = mg_block_receipt(block, &seen->receipt);
	seen->finished = seen->entry.block != MG_PART_LOBBY && mg_tally_of(block)->finished;
	/* If it is still open now, the copy is not of the block's next query. */
	seen->word.open &= mg_block_word(block, seen->entry.generation).open;
	block_detach(seen, block);
}

bool
memory_look(const struct memory *memory, uint32_t number, struct live_query *seen)
{
	for (int tries = 0; tries < MAX_MOVES; tries++) {
		*seen = (struct live_query){ .number = number };
		if (!mg_index_read(memory->index, number, &seen->entry))
			return false;
		seen->entry.tenant[MG_NAME_SIZE - 1] = seen->entry.owner[MG_NAME_SIZE - 1] = '\0';
		copy_block(memory, seen);
		if (seen->word.open)
			return true;
	}
	*seen =
	    (struct live_query){ .number = number, .entry = seen->entry, .missing = seen->missing };
	return true;
}

bool
memory_follow(const struct memory *memory, struct live_query *seen)
{
	struct live_query now;

	if (!memory_look(memory, seen->number, &now) ||
	    now.entry.generation != seen->entry.generation)
		return false;
	*seen = now;
	return true;
}

enum mg_cancel
memory_poison(const struct memory *memory, struct live_query *seen)
{
	for (int tries = 0; tries < MAX_MOVES && memory_follow(memory, seen); tries++) {
		struct mg_block *block = block_attach(memory, seen);
		enum mg_cancel answer;

		if (block == NULL)
			continue;
		answer = mg_block_poison(block, seen->entry.generation, MG_REASON_REQUEST);
		block_detach(seen, block);
		if (answer != MG_CANCEL_FINISHED)
			return answer;
	}
	return MG_CANCEL_FINISHED;
}

static bool
child_of(pid_t pid, pid_t parent)
{
	char path[sizeof "/proc/2147483647/status"], line[256];
	bool found = false;
	FILE *status;

	snprintf(path, sizeof path, "/proc/%u/status", (unsigned)pid);
	if ((status = fopen(path, "re")) == NULL)
		return false;
	while (!found && fgets(line, sizeof line, status) != NULL)
		found = strncmp(line, "PPid:", strlen("PPid:")) == 0 &&
		    strtol(line + strlen("PPid:"), NULL, 10) == parent;
	fclose(status);
	return found;
}

static bool
exits_within(int pidfd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, timeout_ms) == 1;
}

/* The descriptor was opened first and the entry is read after, so it is this query's worker and
 * not a later owner of its pid. In another pid namespace the number means some other process,
 * which the parent's pid gives away. */
static enum worker_fate
kill_through(const struct memory *memory, struct live_query *seen, int pidfd)
{
	pid_t pid = seen->entry.pid;

	if (exits_within(pidfd, 0))
		return WORKER_EXITED;
	if (!memory_follow(memory, seen) || seen->entry.pid != pid || seen->finished)
		return WORKER_NONE;
	if (!seen->word.open || !mg_word_stopped(seen->word))
		return WORKER_SPARED;
	if (!child_of(pid, memory->index->pid)) {
		errno = ECHILD;
		return WORKER_UNREACHABLE;
	}
	if (pidfd_send_signal(pidfd, SIGKILL, NULL, 0) == -1)
		return errno == ESRCH ? WORKER_EXITED : WORKER_UNREACHABLE;
	exits_within(pidfd, DEATH_WAIT_MS);
	return WORKER_KILLED;
}

enum worker_fate
memory_kill_worker(const struct memory *memory, struct live_query *seen)
{
	MG_AUTO_FD pidfd = -1;

	if (!memory_follow(memory, seen) || seen->entry.pid <= 0)
		return WORKER_NONE;
	if ((pidfd = pidfd_open(seen->entry.pid, 0)) == -1)
		return errno == ESRCH ? WORKER_EXITED : WORKER_UNREACHABLE;
	return kill_through(memory, seen, pidfd);
}
