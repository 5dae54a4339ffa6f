/* tools/mgctl/live/screen.h: the terminal as a screen with keys. While it is open, signals are
 * read as events, so that it is restored before mgctl stops or ends. */
#pragma once
#include <signal.h>
#include <stdbool.h>
#include <termios.h>

#include "protocol/text/buffer.h"
#include "tools/mgctl/frame/terminal.h"

/* Other keys are their bytes. */
enum key {
	KEY_NONE = 0, /* time to draw again */
	KEY_ESCAPE = 0x1b,
	KEY_ERASE = 0x7f,
	KEY_UP = 0x100,
	KEY_DOWN,
	KEY_PAGE_UP,
	KEY_PAGE_DOWN,
	KEY_QUIT, /* Ctrl-C, a signal to end, or a terminal that has gone */
};

enum line_style {
	LINE_PLAIN = 0,
	LINE_BOLD = 1,
	LINE_REVERSED = 7
};

struct screen {
	struct termios saved;
	sigset_t saved_mask;
	int signal_fd;
	struct terminal_size size; /* as of screen_begin() */
	size_t lines; /* drawn since then */
};

/* Sets errno if it fails. */
bool screen_open(struct screen *);
void screen_close(struct screen *);
int screen_key(struct screen *, int timeout_ms);

/* One frame. Lines are escaped and cut to the width, and those past the bottom are dropped. */
void screen_begin(struct screen *);
void screen_line(struct screen *, enum line_style, const char *text, size_t length);
void screen_end(struct screen *);
