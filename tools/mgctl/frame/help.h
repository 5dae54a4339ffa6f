/* tools/mgctl/frame/help.h: what the command tables say about themselves. */
#pragma once
#include <stdio.h>

#include "tools/mgctl/frame/command.h"

void help_usage(FILE *, const struct command *);
void help_command(const struct command *);
/* The commands whose first word is this, or all of them for NULL. */
void help_overview(FILE *, const char *group);
/* Whether the command has several words, and this is the first. */
bool command_in_group(const struct command *, const char *group);
