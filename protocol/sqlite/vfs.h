/* protocol/sqlite/vfs.h: the layer over SQLite's "unix" VFS through which mgd and its workers open
 * every database. It keeps a WAL sound when syncs fail.
 *
 * After a failed sync, Linux marks the pages clean. They can be read until they are evicted, and no
 * later sync writes them. SQLite could come to rely on such pages in three ways:
 *   - WAL recovery takes in a commit whose sync failed. So before any recovery, what no sync is
 *     known to have covered is written again and synced. It does not matter which pages had been
 *     evicted by then: recovery reads what the disk holds, and its checksums decide.
 *   - A checkpoint that a reader cuts short syncs nothing, but its pages are never copied again. So
 *     one that meets a reader copies nothing, and gives a kind of SQLITE_BUSY.
 *   - A failed sync of a new WAL's folder is ignored. Here it fails the commit.
 *
 * Names stay relative, since SQLite refuses an absolute one over 512 bytes. So a process must not
 * change directory while it has a database open. */
#pragma once
#include <sqlite3.h>
#include <stdint.h>

/* The header of a WAL's index: https://sqlite.org/walformat.html */
struct mg_wal_index {
	uint8_t unused[12], ready, also_unused;
	uint16_t page_size; /* 1 for the largest */
	uint32_t frames, pages;
	uint8_t frame_checksum[8];
	uint64_t salt, checksum;
};

static inline int64_t
mg_wal_page_size(const struct mg_wal_index *index)
{
	return index->page_size == 1 ? 65536 : index->page_size;
}

/* Makes it the default VFS. Call it once. Returns SQLite's result code. */
int mg_vfs_register(void);
