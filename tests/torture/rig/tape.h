/* tests/torture/rig/tape.h: the file $MG_FAULTS/tape, which a rigged mgd and all its processes map
 * before any sandbox closes. Through it a test sets traps on calls, and reads back every change to
 * a file or folder. tape.py mirrors the layout. Without the file, nothing is trapped or recorded.
 */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum call {
	CALL_WRITE = 1 << 0,
	CALL_SYNC = 1 << 1,
	CALL_NAME = 1 << 2, /* create, rename, remove */
	CALL_READ = 1 << 3,
	CALL_DESCRIPTOR = 1 << 4,
	CALL_PROCESS = 1 << 5,
	CALL_MEMORY = 1 << 6,
	CALL_SHARED_MEMORY = 1 << 7,
	CALL_MESSAGE = 1 << 8,
};

enum role {
	ROLE_MGD,
	ROLE_FORK_SERVER,
	ROLE_WORKER,
	ROLE_COUNT
};

#define TRAP_KILL_BEFORE (-1)
#define TRAP_KILL_AFTER (-2)
#define TRAP_FAIL_AND_KILL (-3) /* the process never gets to see the EIO */
#define TRAP_HOLD (-4) /* until the test counts up `releases` */

struct trap {
	_Atomic int32_t calls; /* 0 while it is not set */
	_Atomic int32_t countdown; /* it springs at the call that finds 1 here */
	_Atomic int32_t effect; /* an errno value, or one of the above */
	_Atomic int32_t lasting; /* the calls after that one fail too */
	_Atomic int32_t hits, releases;
	_Atomic uint64_t inode; /* unless 0, only the syncs of this file count */
};

enum event_kind {
	EVENT_WRITE = 1,
	EVENT_TRUNCATE,
	EVENT_SYNC,
	EVENT_CREATE,
	EVENT_MKDIR,
	EVENT_REMOVE,
	EVENT_RENAME,
};

/* An event takes its place before its call is made, and is finished afterwards. */
struct event {
	uint32_t size, kind; /* the size includes the bytes, and padding */
	_Atomic uint64_t ended; /* the tape's length when the call returned; 0 if it never did */
	int64_t result; /* -1 for a failure; the new inode; the bytes written */
	uint64_t inode; /* of the file, or of the folder that holds the name */
	uint64_t argument; /* an offset, a size, a rename's target folder, or when a sync began */
	char bytes[]; /* what is written, or names that each end in NUL */
};

struct clocks {
	_Atomic int64_t passed_s; /* added to the uptime, and to the time of day */
	_Atomic int64_t wrong_s; /* added to the time of day alone */
};

#define FAILURES_KEPT 64

struct tape {
	_Atomic uint64_t length; /* of the events */
	struct clocks clocks;
	int32_t recording;
	_Atomic int32_t sparing; /* a process that is killed lives on, as any may for a moment */
	struct trap traps[ROLE_COUNT];
	_Atomic uint64_t failed_syncs, failed_inodes[FAILURES_KEPT]; /* the latest, in a ring */
	char events[];
};

/* True, with errno set, if this call is to fail. It may also kill the process. */
bool trap_springs(enum call);
bool trap_springs_on(enum call, uint64_t inode);
/* Where TRAP_KILL_AFTER takes effect. */
void trap_after_call(void);

/* NULL if there is none. */
struct tape *tape_get(void);
bool tape_in_mgd(void);
const struct clocks *tape_clocks(void);
bool tape_is_recording(void);
struct event *event_begin(enum event_kind, uint64_t inode, uint64_t argument, const void *, size_t);
/* Takes NULL too. Returns the result, and keeps errno. */
int64_t event_end(struct event *, int64_t result);

/* The linker's --wrap sends each use of a name to __wrap_NAME, for every such function in rig/. */
#define WRAP(type, name, ...) \
	type __real_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)
