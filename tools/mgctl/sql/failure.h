/* tools/mgctl/sql/failure.h: a failed request, shown at its place in the user's SQL. */
#pragma once
#include "protocol/text/lexer.h"
#include "tools/libmg/mg.h"

/* A statement that starts a line of a request, and where it stands in the user's file. */
struct mark {
	size_t offset;
	struct mg_position position;
};

/* The SQL of one request. Without marks it is the user's text, from its start. */
struct script {
	const char *name; /* of the file; NULL for an argument or the shell */
	const char *text;
	size_t length;
	const struct mark *marks; /* offsets count from that of the first */
	size_t nmarks;
};

/* "FILE:LINE:COLUMN: message", the line, and a caret. "at" lies in the script's text. */
void failure_point(const struct script *, const char *at, const char *message);
/* The same for the server's message, at the place it names or the statement it stopped in. */
void failure_report(const struct script *, const struct mgc_outcome *);
/* The position in the user's file of the statement with this index. */
struct mg_position script_statement_position(const struct script *, int64_t index);
