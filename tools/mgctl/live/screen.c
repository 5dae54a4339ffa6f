#include "tools/mgctl/live/screen.h"

#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "protocol/count.h"
#include "tools/mgctl/frame/display.h"

/* The alternate screen, with the cursor hidden and without wrapping; and back. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
/* The bytes of one key arrive together, so an Escape followed by this much silence is itself. */
#define SEQUENCE_WAIT_MS 30

static void
enter(const struct screen *screen)
{
	struct termios raw = screen->saved;

	raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	raw.c_cc[VMIN] = 1;
	raw.c_cc[VTIME] = 0;
	tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	fputs(ENTER, stdout);
}

static void
leave(const struct screen *screen)
{
	fputs(LEAVE, stdout);
	fflush(stdout);
	tcsetattr(STDIN_FILENO, TCSANOW, &screen->saved);
}

bool
screen_open(struct screen *screen)
{
	static const int watched[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH };
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < MG_COUNT(watched); i++)
		sigaddset(&signals, watched[i]);
	if (tcgetattr(STDIN_FILENO, &screen->saved) == -1 ||
	    (screen->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC)) == -1)
		return false;
	sigprocmask(SIG_BLOCK, &signals, &screen->saved_mask);
	/* A frame goes out in one write, so it does not flicker. */
	setvbuf(stdout, NULL, _IOFBF, 0);
	enter(screen);
	return true;
}

void
screen_close(struct screen *screen)
{
	leave(screen);
	close(screen->signal_fd);
	sigprocmask(SIG_SETMASK, &screen->saved_mask, NULL);
}

static int
read_signal(const struct screen *screen)
{
	struct signalfd_siginfo info;

	if (read(screen->signal_fd, &info, sizeof info) != sizeof info ||
	    info.ssi_signo == SIGWINCH)
		return KEY_NONE;
	if (info.ssi_signo != SIGTSTP)
		return KEY_QUIT;
	leave(screen);
	raise(SIGSTOP);
	enter(screen);
	return KEY_NONE;
}

static int
read_byte(void)
{
	unsigned char byte;

	if (poll(&(struct pollfd){ STDIN_FILENO, .events = POLLIN }, 1, SEQUENCE_WAIT_MS) != 1)
		return KEY_NONE;
	return read(STDIN_FILENO, &byte, 1) == 1 ? byte : KEY_QUIT;
}

static int
read_sequence(void)
{
	int first, last = read_byte();

	if (last != '[' && last != 'O')
		return KEY_ESCAPE;
	for (first = last = read_byte(); last >= ' ' && last < '@';)
		last = read_byte();
	if (last == '~')
		return first == '5' ? KEY_PAGE_UP : first == '6' ? KEY_PAGE_DOWN : KEY_NONE;
	return last == 'A' ? KEY_UP : last == 'B' ? KEY_DOWN : KEY_NONE;
}

int
screen_key(struct screen *screen, int timeout_ms)
{
	struct pollfd events[] = { { screen->signal_fd, .events = POLLIN },
		{ STDIN_FILENO, .events = POLLIN } };
	int key;

	if (poll(events, 2, timeout_ms) <= 0)
		return KEY_NONE;
	if (events[0].revents != 0)
		return read_signal(screen);
	key = read_byte();
	return key == KEY_ESCAPE ? read_sequence() : key == '\b' ? KEY_ERASE : key;
}

void
screen_begin(struct screen *screen)
{
	screen->size = terminal_size(stdout);
	screen->lines = 0;
}

void
screen_line(struct screen *screen, enum line_style style, const char *text, size_t length)
{
	MG_AUTO_BUFFER safe = { 0 };
	size_t fit;

	if (screen->lines == screen->size.rows)
		return;
	mg_text_escape(&safe, text, length);
	fit = display_fit(safe.data, safe.length, screen->size.columns);
	printf("\033[%zuH\033[%dm%.*s%*s\033[m", ++screen->lines, style, (int)fit,
	    fit > 0 ? safe.data : "", (int)(screen->size.columns - display_width(safe.data, fit)),
	    "");
}

void
screen_end(struct screen *screen)
{
	while (screen->lines < screen->size.rows)
		screen_line(screen, LINE_PLAIN, "", 0);
	fflush(stdout);
}
