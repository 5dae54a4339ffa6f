/* worker/db/inherit.h: the part of the VFS that lets an open connection cross a fork.
 *
 * SQLite forbids that, because a child has none of its parent's POSIX locks, while its copy of the
 * connection believes that it has them. This is all that an idle connection in WAL mode depends on
 * outside its own memory, by os_unix.c, wal.c and pager.c, and what becomes of each:
 *
 *   1. A shared lock on the database, which the pager keeps for as long as the WAL is open. Without
 *      it, another program's sqlite3WalClose() would take itself for the last, and delete the WAL.
 *   2. A shared lock on the index's "DMS" byte. Without it, unixLockSharedMemory() in the next
 *      process would take itself for the first, and truncate the index that the child has mapped.
 *      The child takes both again, before SQLite runs. They are not listed here, but recorded from
 *      SQLite's own calls of fcntl().
 *   3. That those locks were held without a break. The parent might die before the child has its
 *      own. So beside each the parent locks a byte that nobody else does. The kernel drops all of a
 *      process's locks on a file at once: if the child finds that byte still locked after it has
 *      taken its own lock, there was no break. Otherwise it must open the database anew.
 *   4. Read, write and checkpoint locks. None is held outside a transaction, and unixShmLock() asks
 *      the kernel for each that its own table lacks.
 *   5. The index, which is mapped MAP_SHARED, and so is the same memory in the child.
 *   6. Cached pages and the schema. At each transaction walIndexReadHdr() compares the index's
 *      header with its copy, and the pager drops its cache if they differ; OP_Transaction compares
 *      the schema cookie. The child is like any connection that has been idle.
 *   7. Descriptors, whose offsets are shared. SQLite is built to use only pread() and pwrite().
 *      The report of a failed write-back is shared too: only the first sync after it fails.
 *   8. The state of sqlite3_randomness(), behind random(), the WAL's salts and temporary names.
 *      The child resets it, and it is then seeded from the kernel.
 *
 * There are no threads, and so no mutexes. tests/worker/templates.bats holds SQLite to this list.
 */
#pragma once
#include <sqlite3.h>
#include <stdbool.h>

/* In the parent, before it opens its one connection. */
void inherit_watch(void);
/* In the parent, which must not use the connection afterwards. Returns false if that is not idle,
 * holds other locks than two shared ones, or could open a file only for reading. */
bool inherit_prepare(sqlite3 *);
/* In the child, before any other call of SQLite. If it fails, the connection may only be closed,
 * and without a checkpoint. */
bool inherit_claim(void);
