#include "tools/mgctl/frame/command.h"

#include <bsd/stdlib.h>
#include <ctype.h>
#include <string.h>

#include "protocol/text/suggest.h"
#include "protocol/text/units.h"
#include "tools/mgctl/frame/help.h"
#include "tools/mgctl/frame/report.h"

static const struct command_option *const universal_options =
    OPTIONS({ "help", OPTION_FLAG, .letter = 'h', .repeats = true });

/* Stands in while no command matches. */
static const struct command no_command = { .words = "", .options = OPTIONS({ .name = "version" }) };

const struct command *
command_next(const struct command *previous)
{
	bool passed = previous == NULL;

	for (const struct area *area = areas; area->title != NULL; area++)
		for (const struct command *c = area->commands; c->words != NULL; c++) {
			if (passed)
				return c;
			passed = c == previous;
		}
	return NULL;
}

static const struct given_option *
find_given(const struct call *call, const char *name, size_t *cursor)
{
	while (*cursor < call->ngiven) {
		const struct given_option *given = &call->given[(*cursor)++];

		if (given->option != NULL && strcmp(given->option->name, name) == 0)
			return given;
	}
	return NULL;
}

bool
call_has(const struct call *call, const char *name)
{
	return find_given(call, name, &(size_t){ 0 }) != NULL;
}

const char *
call_next(const struct call *call, const char *name, size_t *cursor)
{
	const struct given_option *given = find_given(call, name, cursor);

	return given != NULL ? given->text : NULL;
}

const char *
call_text(const struct call *call, const char *name)
{
	return call_next(call, name, &(size_t){ 0 });
}

int64_t
call_number(const struct call *call, const char *name, int64_t if_absent)
{
	const struct given_option *given = find_given(call, name, &(size_t){ 0 });

	return given != NULL ? given->number : if_absent;
}

int
call_misuse(const struct call *call, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report_vnote(format, args);
	va_end(args);
	help_usage(stderr, call->command);
	fprintf(stderr, "For options and examples: mgctl %s --help\n", call->command->words);
	return EXIT_USAGE;
}

/* The option that the word names, and any value that is attached to it. */
static const struct command_option *
find_option(const struct command_option *option, const char *word, const char **value)
{
	for (; option != NULL && option->name != NULL; option++) {
		size_t length = strlen(option->name);

		if (word[1] == option->letter) {
			*value = word[2] != '\0' ? word + 2 : NULL;
			return option;
		}
		if (word[1] == '-' && strcspn(word + 2, "=") == length &&
		    strncmp(word + 2, option->name, length) == 0) {
			*value = word[2 + length] == '=' ? word + 3 + length : NULL;
			return option;
		}
	}
	return NULL;
}

/* Of a word that names no option: SQL may start with a "--" comment, and a number with "-". */
static bool
is_argument(const char *word)
{
	return isdigit((unsigned char)word[1]) || strchr(word, '\n') != NULL ||
	    strcspn(word, " \t") < strcspn(word, "=");
}

/* Sorts the words into arguments and options, as this command would read them. An unknown option
 * is kept with its word for a text. */
static void
split(struct call *call, const struct command *command, char **words)
{
	bool options_ended = false;

	*call = (struct call){ command, call->args, .given = call->given };
	for (const char *word; (word = *words++) != NULL;) {
		bool dashed = !options_ended && word[0] == '-' && word[1] != '\0';
		struct given_option given = { .text = word };

		if (dashed && strcmp(word, "--") == 0) {
			options_ended = true;
			continue;
		}
		if (dashed)
			given.option = find_option(command->options, word, &given.text);
		if (dashed && given.option == NULL)
			given.option = find_option(universal_options, word, &given.text);
		if (given.option == NULL && (!dashed || is_argument(word))) {
			call->args[call->nargs++] = word;
			continue;
		}
		if (given.option != NULL && given.text == NULL &&
		    given.option->type != OPTION_FLAG && *words != NULL)
			given.text = *words++;
		call->given[call->ngiven++] = given;
	}
	call->args[call->nargs] = NULL;
}

/* If the arguments start with the command's words, takes those away. */
static bool
take_words(struct call *call)
{
	size_t taken = 0;

	for (const char *word = call->command->words; *word != '\0'; taken++) {
		size_t length = strcspn(word, " ");

		if (taken == call->nargs || strlen(call->args[taken]) != length ||
		    strncmp(call->args[taken], word, length) != 0)
			return false;
		word += length + (word[length] == ' ');
	}
	call->nargs -= taken;
	memmove(call->args, call->args + taken, (call->nargs + 1) * sizeof *call->args);
	return true;
}

bool
choice_parse(const char *choices, const char *text, int64_t *position)
{
	for (*position = 0; *choices != '\0'; ++*position) {
		size_t length = strcspn(choices, "|");

		if (strlen(text) == length && strncmp(text, choices, length) == 0)
			return true;
		choices += length + (choices[length] == '|');
	}
	return false;
}

/* Returns NULL, or what the option wanted instead. */
static const char *
parse_value(struct given_option *given)
{
	const char *problem;

	switch (given->option->type) {
	case OPTION_NUMBER:
		given->number = strtonum(given->text, 1, INT64_MAX, &problem);
		return problem == NULL ? NULL : "a whole number above 0";
	case OPTION_DURATION:
		return mg_duration_parse(given->text, &given->number)
		    ? NULL
		    : "a duration with its unit, such as 250ms, 5s or 2h";
	case OPTION_SIZE:
		return mg_size_parse(given->text, &given->number) ? NULL : "a size, such as 64MiB";
	case OPTION_CHOICE:
		return choice_parse(given->option->value, given->text, &given->number)
		    ? NULL
		    : given->option->value;
	case OPTION_FLAG:
		return "no value";
	default:
		return NULL;
	}
}

static int
unknown_option(const struct call *call, const char *word)
{
	char *name = must(strndup(word, strcspn(word, "=")));
	struct mg_suggestion near = { .typed = name + strspn(name, "-") };

	for (const struct command_option *o = call->command->options; o && o->name != NULL; o++)
		mg_suggest(&near, o->name);
	if (near.best != NULL)
		call_misuse(call, "unknown option %s; did you mean --%s?", name, near.best);
	else
		call_misuse(call, "unknown option %s", name);
	free(name);
	return EXIT_USAGE;
}

static int
check_option(const struct call *call, struct given_option *given)
{
	const struct command_option *option = given->option;
	const char *wanted;

	if (option == NULL)
		return unknown_option(call, given->text);
	if (!option->repeats && find_given(call, option->name, &(size_t){ 0 }) != given)
		return call_misuse(call, "--%s is given twice", option->name);
	if (given->text == NULL && option->type != OPTION_FLAG)
		return call_misuse(call, "--%s needs a value: %s", option->name, option->value);
	if (given->text != NULL && (wanted = parse_value(given)) != NULL)
		return call_misuse(
		    call, "--%s takes %s, not \"%s\"", option->name, wanted, given->text);
	return EXIT_OK;
}

static int
check_arguments(const struct call *call)
{
	const char *name = call->command->arguments != NULL ? call->command->arguments : "";
	size_t count = 0;

	for (; *name != '\0'; count++) {
		int length = (int)strcspn(name, " ");

		if (count >= call->nargs && *name != '[')
			return call_misuse(call, "%.*s is missing", length, name);
		if (name[length - 1] == '.')
			return EXIT_OK;
		name += length + (name[length] == ' ');
	}
	if (call->nargs > count)
		return call_misuse(call, "unexpected argument \"%s\"", call->args[count]);
	return EXIT_OK;
}

static int
run(struct call *call)
{
	int code = EXIT_OK;

	if (call_has(call, "help")) {
		help_command(call->command);
		return EXIT_OK;
	}
	for (size_t i = 0; i < call->ngiven && code == EXIT_OK; i++)
		code = check_option(call, &call->given[i]);
	if (code == EXIT_OK)
		code = check_arguments(call);
	return code == EXIT_OK ? call->command->run(call) : code;
}

static bool
is_group(const char *word)
{
	for (const struct command *c = NULL; (c = command_next(c)) != NULL;)
		if (command_in_group(c, word))
			return true;
	return false;
}

/* Within a group the second words compete, and otherwise the first. */
static int
unknown_command(const char *group, const char *word)
{
	size_t skip = group != NULL ? strlen(group) + 1 : 0;
	struct mg_suggestion near = { .typed = word };
	char *nearest = NULL;

	for (const struct command *c = NULL; (c = command_next(c)) != NULL;) {
		char *candidate;

		if (group != NULL && !command_in_group(c, group))
			continue;
		candidate = must(strndup(c->words + skip, strcspn(c->words + skip, " ")));
		mg_suggest(&near, candidate);
		free(near.best == candidate ? nearest : candidate);
		nearest = (char *)near.best;
	}
	if (nearest != NULL)
		report_note("unknown command \"%s\"; did you mean \"%s\"?", word, nearest);
	else
		report_note("unknown command \"%s\"", word);
	if (group != NULL)
		help_overview(stderr, group);
	else
		fputs("For the list of commands: mgctl --help\n", stderr);
	free(nearest);
	return EXIT_USAGE;
}

static int
run_without_command(const struct call *call, bool helping)
{
	const char *group = call->nargs > 0 && is_group(call->args[0]) ? call->args[0] : NULL;
	const char *word = call->args[group != NULL];

	if (word != NULL)
		return unknown_command(group, word);
	helping |= call_has(call, "help");
	help_overview(helping ? stdout : stderr, group);
	return helping ? EXIT_OK : EXIT_USAGE;
}

int
command_dispatch(int argc, char **argv)
{
	struct call call = { .args = must(calloc((size_t)argc + 1, sizeof *call.args)),
		.given = must(calloc((size_t)argc + 1, sizeof *call.given)) };
	bool helping = argc > 1 && strcmp(argv[1], "help") == 0;
	char **words = argv + (argc > 0) + helping;
	const struct command *command = NULL;
	int code = EXIT_OK;

	/* Options may stand before the command's words, so each command gets to read the line. */
	do {
		command = command_next(command);
		split(&call, command != NULL ? command : &no_command, words);
	} while (!take_words(&call));
	if (command == NULL && call.nargs == 0 && call_has(&call, "version"))
		puts("mgctl " MG_VERSION);
	else if (command == NULL)
		code = run_without_command(&call, helping);
	else if (helping)
		help_command(command);
	else
		code = run(&call);
	free(call.args);
	free(call.given);
	return code;
}
