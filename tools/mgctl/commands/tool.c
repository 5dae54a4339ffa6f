/* Commands about mgctl itself, made from its command tables. */
#include "tools/mgctl/commands/areas.h"
#include "tools/mgctl/commands/completion.h"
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
	json_auto_t *list = must(json_array());

	for (const struct command *c = NULL; (c = command_next(c)) != NULL;)
		json_array_append_new(list, describe_command(c));
	show_list(call,
	    FIELDS(
		{ "COMMAND", "command", FIELD_PLAIN }, { "ARGUMENTS", "arguments", FIELD_PLAIN }),
	    list);
	return EXIT_OK;
}

static int
run_completion(const struct call *call)
{
	if (!completion_print(call->args[0]))
		return call_misuse(
		    call, "completion is made for bash, zsh and fish, not \"%s\"", call->args[0]);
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
	    .summary = "Print a completion script for bash, zsh or fish",
	    .examples =
		EXAMPLES("source <(mgctl completion bash)", "mgctl completion fish | source"),
	    .run = run_completion,
	},
	{ 0 },
};
