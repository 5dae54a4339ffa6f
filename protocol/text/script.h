/* protocol/text/script.h: the ":timeout SECONDS" line that a script may start or end with. */
#pragma once
#include <stdint.h>

#include "protocol/text/lexer.h"

/* Whether a line, without its newline, is ":timeout" and a number of seconds above 0. An absurd
 * number gives INT64_MAX. */
bool mg_script_timeout_line(const char *line, size_t length, int64_t *timeout_ms);
