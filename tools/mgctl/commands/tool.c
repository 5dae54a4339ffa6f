/* Commands about mgctl itself, made from its command tables. */
#include <string.h>

#include "tools/mgctl/commands/areas.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"

static json_t *
describe_options(const struct command_option *option)
{
	json_t *list = must(json_array());

	for (; option != NULL && option->name != NULL; option++)
		json_array_append_new(list,
		    must(json_pack("{ss so ss? ss sb}", "name", option->name, "letter",
			option->letter != '\0' ? json_stringn(&option->letter, 1) : json_null(),
			"value", option->value, "help", option->help, "repeats", option->repeats)));
	return list;
}

static json_t *
describe_command(const struct command *command)
{
	json_t *examples = must(json_array());

	for (const char *const *e = command->examples; e != NULL && *e != NULL; e++)
		json_array_append_new(examples, json_string(*e));
	return must(json_pack("{ss ss? ss ss? so so}", "command", command->words, "arguments",
	    command->arguments, "summary", command->summary, "details", command->details, "options",
	    describe_options(command->options), "examples", examples));
}

static int
run_commands(const struct call *call)
{
	json_t *list = must(json_array());

	for (const struct command *c = NULL; (c = command_next(c)) != NULL;)
		json_array_append_new(list, describe_command(c));
	show_list(call,
	    FIELDS(
		{ "COMMAND", "command", FIELD_PLAIN }, { "ARGUMENTS", "arguments", FIELD_PLAIN }),
	    list);
	json_decref(list);
	return EXIT_OK;
}

/* A "case" branch that offers the command's options, a choice's words, or else file names. */
static void
complete_command(const struct command *command)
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
complete_words(const struct command *command)
{
	int first = (int)strcspn(command->words, " ");

	printf("\t' ') words+=' %.*s' ;;&\n", first, command->words);
	if (command->words[first] != '\0')
		printf(
		    "\t'%.*s ') words+='%s' ;;&\n", first, command->words, command->words + first);
}

static int
run_completion(const struct call *call)
{
	const struct command *c = NULL;

	if (strcmp(call->args[0], "bash") != 0)
		return call_misuse(call, "completion is made for bash, not \"%s\"", call->args[0]);
	puts("_mgctl() {\n\tlocal words=\n\tcase \"${COMP_WORDS[*]:1:COMP_CWORD-1} \" in");
	while ((c = command_next(c)) != NULL)
		complete_words(c);
	while ((c = command_next(c)) != NULL)
		complete_command(c);
	puts(
	    "\tesac\n\tmapfile -t COMPREPLY < <(compgen -W \"${words//|/ }\" -- \"$2\" | uniq)\n}\n"
	    "complete -o default -F _mgctl mgctl");
	return EXIT_OK;
}

const struct command tool_commands[] = {
	{
	    .words = "commands",
	    .summary = "List every command; with --json, its options too",
	    .options = OPTIONS(OPTION_JSON),
	    .examples = EXAMPLES("mgctl commands --json"),
	    .run = run_commands,
	},
	{
	    .words = "completion",
	    .arguments = "SHELL",
	    .summary = "Print a completion script for bash",
	    .examples = EXAMPLES("source <(mgctl completion bash)"),
	    .run = run_completion,
	},
	{ 0 },
};
