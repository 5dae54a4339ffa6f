/* supervisor/front/json/script.h: the two things in a request's text that are mgd's and not SQL's.
 */
#pragma once
#include "protocol/api/error.h"
#include "protocol/api/id.h"

/* Overwrites a first or last line ":timeout SECONDS" with spaces, so that positions in the SQL
 * stay true, and lowers *timeout_ms to it. A NUL follows the text. */
bool script_take_timeout(char *sql, size_t length, double *timeout_ms, struct mg_error *);

enum command {
	COMMAND_NONE,
	COMMAND_RUNNING,
	COMMAND_KILL
};

/* "::running" or "::kill ID". Any other text that begins with "::" is an error. */
bool script_command(const char *sql, enum command *, struct mg_id *target, struct mg_error *);
