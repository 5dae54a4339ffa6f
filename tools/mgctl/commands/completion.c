#include "tools/mgctl/commands/completion.h"

#include <stdio.h>
#include <string.h>

#include "tools/mgctl/frame/command.h"

/* A "case" branch that offers the command's options, a choice's words, or else file names. */
static void
bash_options(const struct command *command)
{
	const struct command_option *o;

	printf("\t'%s '*)\n\t\twords=\n\t\t[[ $2 == -* ]] && words='--help", command->words);
	for (o = command->options; o != NULL && o->name != NULL; o++)
		printf(" --%s", o->name);
	puts("'");
	for (o = command->options; o != NULL && o->name != NULL; o++)
		if (o->type == OPTION_CHOICE)
			printf("\t\t[[ $3 == --%s ]] && words='%s'\n", o->name, o->value);
	puts("\t\t;;");
}

/* Offers the word that follows a group's. ";;&" lets the group's other commands add theirs. */
static void
bash_words(const struct command *command)
{
	int first = (int)strcspn(command->words, " ");

	printf("\t' ') words+=' %.*s' ;;&\n", first, command->words);
	if (command->words[first] != '\0')
		printf(
		    "\t'%.*s ') words+='%s' ;;&\n", first, command->words, command->words + first);
}

static void
print_bash(void)
{
	const struct command *c = NULL;

	puts("_mgctl() {\n\tlocal words=\n\tcase \"${COMP_WORDS[*]:1:COMP_CWORD-1} \" in");
	while ((c = command_next(c)) != NULL)
		bash_words(c);
	while ((c = command_next(c)) != NULL)
		bash_options(c);
	puts(
	    "\tesac\n\tmapfile -t COMPREPLY < <(compgen -W \"${words//|/ }\" -- \"$2\" | uniq)\n}\n"
	    "complete -o default -F _mgctl mgctl");
}

/* Text inside single quotes, with a backslash before each special character. */
static void
print_quoted(const char *text, const char *special)
{
	for (; *text != '\0'; text++)
		if (*text == '\'')
			fputs("'\\''", stdout);
		else
			printf("%s%c", strchr(special, *text) != NULL ? "\\" : "", *text);
}

static void
print_choices(const struct command_option *option)
{
	for (const char *c = option->value; *c != '\0'; c++)
		putchar(*c == '|' ? ' ' : *c);
}

static bool
takes_path(const struct command_option *option)
{
	return strcmp(option->value, "FILE") == 0 || strcmp(option->value, "DIR") == 0;
}

static void
zsh_option(const struct command_option *option)
{
	bool flag = option->type == OPTION_FLAG;

	printf(" \\\n\t\t\t%s", option->repeats ? "'*'" : "");
	if (option->letter != '\0')
		printf("{-%c%s,", option->letter, flag ? "" : "+");
	printf("--%s%s%s'[", option->name, flag ? "" : "=", option->letter != '\0' ? "}" : "");
	print_quoted(option->help, "[]\\");
	putchar(']');
	if (option->type == OPTION_CHOICE) {
		printf(":%s:(", option->name);
		print_choices(option);
		putchar(')');
	} else if (!flag) {
		printf(":%s:%s", option->name, takes_path(option) ? "_files" : " ");
	}
	putchar('\'');
}

static void
zsh_words(const struct command *command)
{
	int first = (int)strcspn(command->words, " ");
	bool grouped = command->words[first] != '\0';

	if (grouped)
		printf("\t' ') offers+='%.*s' ;|\n", first, command->words);
	printf("\t'%.*s ') offers+='%s:", grouped ? first : 0, command->words,
	    command->words + (grouped ? first + 1 : 0));
	print_quoted(command->summary, "\\");
	puts("' ;|");
}

static void
zsh_options(const struct command *command)
{
	int count = strchr(command->words, ' ') != NULL ? 2 : 1;

	printf("\t'%s '*)\n\t\tshift %d words\n\t\t((CURRENT -= %d))\n"
	       "\t\t_arguments -S '*:file:_files' '--help[Show the options and examples]'",
	    command->words, count, count);
	for (const struct command_option *o = command->options; o != NULL && o->name != NULL; o++)
		zsh_option(o);
	puts("\n\t\t;;");
}

/* The script works both as a file in $fpath and when it is sourced. */
static void
print_zsh(void)
{
	const struct command *c = NULL;

	puts(
	    "#compdef mgctl\n_mgctl() {\n\tlocal -aU offers\n\tcase \"${words[2,CURRENT-1]} \" in");
	while ((c = command_next(c)) != NULL)
		zsh_words(c);
	while ((c = command_next(c)) != NULL)
		zsh_options(c);
	puts("\t*) _describe command offers ;;\n\tesac\n}\n"
	     "if [[ $funcstack[1] == _mgctl ]]; then _mgctl \"$@\"; else compdef _mgctl mgctl; fi");
}

static void
fish_describe(const char *text)
{
	fputs(" -d '", stdout);
	print_quoted(text, "\\");
	puts("'");
}

static void
fish_words(const struct command *command)
{
	int first = (int)strcspn(command->words, " ");
	bool grouped = command->words[first] != '\0';

	if (grouped)
		printf("complete -c mgctl -f -n '__mgctl_after \" \"' -a %.*s\n", first,
		    command->words);
	printf("complete -c mgctl -f -n '__mgctl_after \"%.*s \"' -a %s", grouped ? first : 0,
	    command->words, command->words + (grouped ? first + 1 : 0));
	fish_describe(command->summary);
}

static void
fish_options(const struct command *command)
{
	for (const struct command_option *o = command->options; o != NULL && o->name != NULL; o++) {
		printf(
		    "complete -c mgctl -n '__mgctl_after \"%s *\"' -l %s", command->words, o->name);
		if (o->letter != '\0')
			printf(" -s %c", o->letter);
		if (o->type != OPTION_FLAG)
			fputs(takes_path(o) ? " -r" : " -x", stdout);
		if (o->type == OPTION_CHOICE) {
			fputs(" -a '", stdout);
			print_choices(o);
			putchar('\'');
		}
		fish_describe(o->help);
	}
}

static void
print_fish(void)
{
	puts("function __mgctl_after\n\tset -l typed (commandline -opc)\n"
	     "\tstring match -q -- $argv[1] \"$typed[2..] \"\nend\n"
	     "complete -c mgctl -l help -d 'Show the options and examples'");
	for (const struct command *c = NULL; (c = command_next(c)) != NULL;) {
		fish_words(c);
		fish_options(c);
	}
}

bool
completion_print(const char *shell)
{
	static void (*const printers[])(void) = { print_bash, print_zsh, print_fish };
	int64_t position;

	if (!choice_parse("bash|zsh|fish", shell, &position))
		return false;
	printers[position]();
	return true;
}
