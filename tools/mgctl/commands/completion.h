/* tools/mgctl/commands/completion.h: shell completion scripts, made from the command tables. */
#pragma once
#include <stdbool.h>

/* To standard output. Returns false unless the shell is bash, zsh or fish. */
bool completion_print(const char *shell);
