#include "protocol/system/fault.h"

#ifdef MG_FAULT_POINTS
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define UNOPENED (-2)

int
mg_fault_directory(void)
{
	static int directory = UNOPENED;

	if (directory == UNOPENED) {
		const char *path = getenv("MG_FAULTS");

		directory = path != NULL ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	}
	return directory;
}

static const char *
file_name(char name[NAME_MAX], const char *point, const char *action)
{
	snprintf(name, NAME_MAX, "%s.%s", point, action);
	return name;
}

static bool
present(int directory, const char *name)
{
	return faccessat(directory, name, F_OK, 0) == 0;
}

bool
mg_fault(const char *point)
{
	int cause = errno, directory = mg_fault_directory();
	char name[NAME_MAX], held[NAME_MAX];
	bool fail;

	if (directory == -1)
		return false;
	if (present(directory, file_name(name, point, "kill")) && unlinkat(directory, name, 0) == 0)
		raise(SIGKILL);
	if (present(directory, file_name(name, point, "hold")) &&
	    renameat(directory, name, directory, file_name(held, point, "held")) == 0)
		while (present(directory, held))
			usleep(1000);
	fail =
	    present(directory, file_name(name, point, "fail")) && unlinkat(directory, name, 0) == 0;
	errno = cause;
	return fail;
}
#endif
