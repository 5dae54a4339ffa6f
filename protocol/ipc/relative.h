/* protocol/ipc/relative.h: SQLite makes a file's name absolute, and refuses one over 512 bytes.
 * mgd and its workers never change directory once a database is open, so they can do without. */
#pragma once
#include <sqlite3.h>
#include <string.h>

/* For a VFS's xFullPathname: leaves the name as it is. */
static inline int
mg_relative_pathname(sqlite3_vfs *vfs, const char *name, int size, char *out)
{
	(void)vfs;
	if (strlen(name) >= (size_t)size)
		return SQLITE_CANTOPEN;
	memcpy(out, name, strlen(name) + 1);
	return SQLITE_OK;
}
