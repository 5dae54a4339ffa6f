/* protocol/text/script.h: the ":timeout SECONDS" line that a script may start or end with. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Whether the line is ":timeout" and an unsigned number of seconds above 0. A newline or a NUL
 * must end it. An absurd number gives INT64_MAX. */
bool mg_script_timeout_line(const char *line, int64_t *timeout_ms);
