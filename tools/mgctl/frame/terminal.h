/* tools/mgctl/frame/terminal.h: the person at the keyboard: their screen, their consent, Ctrl-C. */
#pragma once
#include <stdbool.h>
#include <stdio.h>

#include "tools/mgctl/frame/command.h"

#define TERMINAL_ERASE_LINE "\033[K"

struct terminal_size {
	size_t columns, rows;
};

/* Whether the stream is a terminal that understands escape sequences. */
bool terminal_capable(FILE *);
struct terminal_size terminal_size(FILE *);

/* For a command with OPTION_YES: asks "QUESTION [y/N]" on a terminal, and needs --yes elsewhere.
 * Returns EXIT_OK to go ahead, or else the exit code, having said why. */
int confirm(const struct call *, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Ctrl-C ends mgctl at once with 130, unless it is caught. Then the first one (or SIGTERM) only
 * asks the command to stop, and the second ends it. Both calls forget earlier requests. */
void interrupt_catch(void);
void interrupt_release(void);
bool interrupt_requested(void);
/* Whether SIGTERM came, which is not forgotten. */
bool interrupt_is_final(void);
/* Readable once a stop was requested, for poll(). */
int interrupt_fd(void);
