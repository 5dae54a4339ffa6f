/* tools/mgctl/frame/command.h: a command is a declaration. Parsing, help, suggestions and shell
 * completion all read these tables, so a new command is one new row in its area's table, and a
 * new area is one new row in tools/mgctl/commands/areas.h.
 * Ownership: a handler borrows its call, whose strings last as long as the process. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum option_type {
	OPTION_FLAG,
	OPTION_TEXT,
	OPTION_NUMBER, /* a whole number above 0 */
	OPTION_DURATION, /* "5s"; its number is in milliseconds */
	OPTION_SIZE, /* "64MiB"; its number is in bytes */
	OPTION_CHOICE, /* one of the words of "value"; its number is that word's position */
};

struct command_option {
	const char *name; /* without the dashes */
	enum option_type type;
	const char *value; /* in help: "NAME", or a choice's "read|write|admin" */
	const char *help;
	char letter; /* the short form, if any */
	bool repeats; /* otherwise giving it twice is wrong usage */
};

/* Lists written in place, which add their own end marks. */
#define OPTIONS(...) ((const struct command_option[]){ __VA_ARGS__, { 0 } })
#define EXAMPLES(...) ((const char *const[]){ __VA_ARGS__, NULL })

#define OPTION_JSON \
	{ \
		"json", OPTION_FLAG, .help = "Print JSON" \
	}
#define OPTION_YES \
	{ \
		"yes", OPTION_FLAG, .help = "Do not ask first", .letter = 'y' \
	}

struct call;

struct command {
	const char *words; /* "ps", or "tenant create"; NULL ends a table */
	const char *arguments; /* "TARGET [NAME] [KEY=VALUE]...": their number is checked by this */
	const char *summary; /* one line, with no full stop */
	const char *details; /* paragraphs for --help, which wraps them; or NULL */
	const struct command_option *options;
	const char *const *examples; /* whole command lines */
	int (*run)(const struct call *); /* returns the exit code */
};

struct area {
	const char *title;
	const struct command *commands;
};
extern const struct area areas[]; /* ends with a NULL title */

/* Every command in turn: pass NULL for the first. Returns NULL after the last. */
const struct command *command_next(const struct command *);

struct given_option {
	const struct command_option *option;
	const char *text;
	int64_t number;
};

struct call {
	const struct command *command;
	const char **args; /* ends with NULL, so an optional argument that is absent is NULL */
	size_t nargs;
	struct given_option *given;
	size_t ngiven;
};

/* Finds the command, checks its arguments and runs it. Returns the exit code. */
int command_dispatch(int argc, char **argv);

/* Options by name. Values were checked against their type before the handler was called. */
bool call_has(const struct call *, const char *name);
const char *call_text(const struct call *, const char *name); /* NULL if absent */
int64_t call_number(const struct call *, const char *name, int64_t if_absent);
/* The values of an option that repeats: start *cursor at 0. Returns NULL after the last. */
const char *call_next(const struct call *, const char *name, size_t *cursor);

/* Finds the text among choices such as "read|write|admin". */
bool choice_parse(const char *choices, const char *text, int64_t *position);

/* Prints the complaint and the command's usage, and returns EXIT_USAGE. */
int call_misuse(const struct call *, const char *format, ...) __attribute__((format(printf, 2, 3)));
