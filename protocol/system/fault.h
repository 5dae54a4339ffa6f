/* protocol/system/fault.h: named points at which a test can crash, hold or fail a process. Only the
 * test builds have them. A test arms one by creating a file in the folder $MG_FAULTS, and the
 * first process to reach the point takes the file away:
 *   POINT.kill   the process kills itself with SIGKILL
 *   POINT.hold   it renames the file to POINT.held, and waits, checking nothing, until that goes
 *   POINT.fail   mg_fault() returns true, for the points that can act out an error */
#pragma once
#include <stdbool.h>

#ifdef MG_FAULT_POINTS
/* The folder, opened by the first call; -1 if there is none. A sandbox must let it through. */
int mg_fault_directory(void);
bool mg_fault(const char *point);
#else
static inline int
mg_fault_directory(void)
{
	return -1;
}

static inline bool
mg_fault(const char *point)
{
	(void)point;
	return false;
}
#endif
