/* mgctl: runs SQL on a Mudguard server, watches and stops its queries, and manages it. */
#include <fcntl.h>
#include <unistd.h>

#include "tools/mgctl/commands/areas.h"
#include "tools/mgctl/frame/progress.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/terminal.h"

#define AS_AREA(table, title) { title, table },
const struct area areas[] = { AREAS(AS_AREA){ 0 } };

/* A closed standard stream would lend its number to the next socket, which would then get our
 * output. Opened for reading only, it makes writes fail as they should. */
static void
reserve_standard_streams(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDONLY)) != -1 && fd <= STDERR_FILENO)
		continue;
	if (fd != -1)
		close(fd);
}

int
main(int argc, char **argv)
{
	int code;

	reserve_standard_streams();
	setvbuf(stderr, NULL, _IOLBF, 0);
	interrupt_release();
	code = command_dispatch(argc, argv);
	progress_clear();
	return !print_flush() && code == EXIT_OK ? EXIT_FAILED : code;
}
