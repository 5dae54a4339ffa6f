#include "tools/mgctl/frame/terminal.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tools/mgctl/frame/progress.h"
#include "tools/mgctl/frame/report.h"

static volatile sig_atomic_t requested, terminated;
static int wake_fd = -1;

bool
terminal_capable(FILE *stream)
{
	const char *type = getenv("TERM");

	return isatty(fileno(stream)) && type != NULL && strcmp(type, "dumb") != 0;
}

struct terminal_size
terminal_size(FILE *stream)
{
	struct winsize size;

	if (ioctl(fileno(stream), TIOCGWINSZ, &size) == -1 || size.ws_col == 0 || size.ws_row == 0)
		return (struct terminal_size){ 80, 24 };
	return (struct terminal_size){ size.ws_col, size.ws_row };
}

static bool
ask(const char *question)
{
	char *answer = NULL;
	size_t size = 0;
	bool yes;

	progress_clear();
	print_escaped(stderr, question, strlen(question));
	fputs(" [y/N] ", stderr);
	fflush(stderr);
	yes = getline(&answer, &size, stdin) > 0 &&
	    (strcasecmp(answer, "y\n") == 0 || strcasecmp(answer, "yes\n") == 0);
	free(answer);
	return yes;
}

int
confirm(const struct call *call, const char *format, ...)
{
	int code = EXIT_OK;
	char *question;
	va_list args;

	if (call_has(call, "yes"))
		return EXIT_OK;
	va_start(args, format);
	question = must(vasprintf(&question, format, args) >= 0 ? question : NULL);
	va_end(args);
	if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO)) {
		report_note("%s There is no terminal to ask on: pass --yes to go ahead.", question);
		code = EXIT_USAGE;
	} else if (!ask(question)) {
		code = report_error("nothing was changed");
	}
	free(question);
	return code;
}

static void
exit_now(int signal_number)
{
	(void)signal_number;
	_exit(EXIT_CANCELLED);
}

static void
request_stop(int signal_number)
{
	int cause = errno;

	if (requested && signal_number == SIGINT)
		exit_now(signal_number);
	requested = true;
	terminated |= signal_number == SIGTERM;
	eventfd_write(wake_fd, 1);
	errno = cause;
}

int
interrupt_fd(void)
{
	if (wake_fd == -1 && (wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) == -1)
		exit(report_error("could not watch for Ctrl-C: %s", strerror(errno)));
	return wake_fd;
}

void
interrupt_catch(void)
{
	struct sigaction action = { .sa_handler = request_stop, .sa_flags = SA_RESTART };
	eventfd_t earlier;

	eventfd_read(interrupt_fd(), &earlier);
	requested = false;
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

void
interrupt_release(void)
{
	requested = false;
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = exit_now }, NULL);
	sigaction(SIGTERM, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
}

bool
interrupt_requested(void)
{
	return requested;
}

bool
interrupt_is_final(void)
{
	return terminated;
}
