#include "tools/mgctl/frame/help.h"

#include <string.h>

#include "tools/mgctl/frame/report.h"

#define PAGE_WIDTH 80
#define OPTION_HELP_COLUMN 30
#define COMMAND_HELP_COLUMN 21

/* Fills lines from this column on, starting each further one at the indent. */
static void
wrap(FILE *out, const char *text, int column, int indent)
{
	for (bool first = true; *text != '\0'; first = false) {
		int length = (int)strcspn(text, " \n");

		if (!first && (text[-1] == '\n' || column + 1 + length > PAGE_WIDTH))
			column = fprintf(out, "\n%*s", length > 0 ? indent : 0, "") - 1;
		else if (!first)
			column += fprintf(out, " ");
		column += fprintf(out, "%.*s", length, text);
		text += length + (text[length] != '\0');
	}
	fputc('\n', out);
}

/* Follows a term of this width with its meaning, in a column. */
static void
explain(FILE *out, int width, const char *text, int column)
{
	if (width + 2 > column) {
		fputc('\n', out);
		width = 0;
	}
	fprintf(out, "%*s", column - width, "");
	wrap(out, text, column, column);
}

void
help_usage(FILE *out, const struct command *command)
{
	fprintf(out, "Usage: mgctl %s%s%s%s\n", command->words,
	    command->arguments != NULL ? " " : "",
	    command->arguments != NULL ? command->arguments : "",
	    command->options != NULL ? " [OPTION]..." : "");
}

static void
help_option(const struct command_option *option)
{
	int width = option->letter != '\0' ? printf("  -%c, ", option->letter) : printf("      ");

	width += printf("--%s", option->name);
	if (option->type != OPTION_FLAG)
		width += printf(" %s%s", option->value, option->repeats ? "..." : "");
	explain(stdout, width, option->help, OPTION_HELP_COLUMN);
}

void
help_command(const struct command *command)
{
	help_usage(stdout, command);
	printf("\n%s.\n", command->summary);
	if (command->details != NULL) {
		putchar('\n');
		wrap(stdout, command->details, 0, 0);
	}
	if (command->options != NULL) {
		puts("\nOptions:");
		for (const struct command_option *o = command->options; o->name != NULL; o++)
			help_option(o);
	}
	if (command->examples != NULL) {
		puts("\nExamples:");
		for (const char *const *example = command->examples; *example != NULL; example++)
			printf("  %s\n", *example);
	}
}

bool
command_in_group(const struct command *command, const char *group)
{
	size_t length = strlen(group);

	return strncmp(command->words, group, length) == 0 && command->words[length] == ' ';
}

static void
help_area(FILE *out, const struct area *area, const char *group)
{
	if (group == NULL)
		fprintf(out, "\n%s:\n", area->title);
	for (const struct command *command = area->commands; command->words != NULL; command++)
		if (group == NULL || command_in_group(command, group))
			explain(out, fprintf(out, "  %s", command->words), command->summary,
			    COMMAND_HELP_COLUMN);
}

#define AS_HELP_LINE(name, number, meaning) "  " #number "\t" meaning "\n"

void
help_overview(FILE *out, const char *group)
{
	if (group != NULL)
		fprintf(out, "Usage: mgctl %s COMMAND [ARGUMENT]... [OPTION]...\n\n", group);
	else
		fputs("Usage: mgctl COMMAND [ARGUMENT]... [OPTION]...\n\n"
		      "Run SQL on a Mudguard server, watch and stop its queries, and manage it.\n",
		    out);
	for (const struct area *area = areas; area->title != NULL; area++)
		help_area(out, area, group);
	if (group == NULL)
		fputs(
		    "\nTARGET is a data directory or an http(s):// URL. A directory needs no running\n"
		    "mgd. A URL takes MG_TOKEN, or MG_USER and MG_PASSWORD, from the environment,\n"
		    "and MG_CA_FILE for a private certificate authority.\n"
		    "\nExamples:\n"
		    "  mgctl sql ./data 'SELECT 1'\n"
		    "  mgctl ps ./data\n"
		    "  MG_TOKEN=$(cat data/admin.token) mgctl status http://127.0.0.1:8453\n"
		    "\nExit codes:\n" EXIT_CODES(AS_HELP_LINE),
		    out);
	fprintf(out, "\nFor options and examples: mgctl %s%sCOMMAND --help\n",
	    group != NULL ? group : "", group != NULL ? " " : "");
}
