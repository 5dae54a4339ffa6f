/* protocol/text/script.h: the parts of a script that can be told without a database: where its
 * statements end, and its ":timeout SECONDS" lines. */
#pragma once
#include <stdint.h>

#include "protocol/text/lexer.h"

/* Moves from a statement's first token to just past its semicolon, which for a trigger is the one
 * after its body. Returns false if the text ends first. */
bool mg_script_skip_statement(struct mg_lexer *);

/* Whether a line, without its newline, is ":timeout" and a number of seconds above 0. An absurd
 * number gives INT64_MAX. */
bool mg_script_timeout_line(const char *line, size_t length, int64_t *timeout_ms);
