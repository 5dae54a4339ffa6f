/* tools/mgctl/shell/state.h: what the files of the shell share. Whatever fails has said why. */
#pragma once
#include "tools/mgctl/shell/editor.h"
#include "tools/mgctl/sql/runner.h"

#define SPACE " \t\r\n"
/* A condition on "name" that leaves out SQLite's and Mudguard's own objects. */
#define USERS_OWN \
	"name NOT GLOB '_mg_*' AND name NOT GLOB '_litestream_*' AND name NOT GLOB 'sqlite_*'"

/* What is known of the lines typed so far. Each line is read once as it comes, or pasting a long
 * statement would take quadratic time. */
struct typing {
	char opener[sizeof "/*"]; /* of the quote or comment that they end in, if they do */
	bool unfinished; /* their last token is no semicolon */
	bool in_trigger; /* no semicolon can end the statement before "; END" comes */
};

struct shell {
	struct runner *runner; /* its db is the session, or NULL between a lost one and the next */
	struct mgc_db *server;
	const char *tenant;
	struct editor editor;
	struct mg_buffer typed; /* lines that do not yet end a statement */
	struct typing typing;
	/* A transaction went with its session. What was meant for it must not commit by itself. */
	bool awaiting_rollback;
	bool timed, quitting;
};

/* shell.c */
bool shell_connect(struct shell *);
bool shell_in_transaction(const struct shell *);
/* Runs the runner's request with this SQL, in the session. */
bool shell_send(struct shell *, const struct script *);
/* The same, and it shows the result. */
bool shell_statement(struct shell *, const struct script *);

/* dot.c */
bool dot_run(struct shell *, char *line);
/* The name of each command in turn, and then NULL. */
const char *dot_name(size_t index);
/* Runs SQL with one text as its parameter, and lends the rows until the next request. */
const struct mgc_table *dot_ask(struct shell *, const char *sql, const char *text);
/* Takes a word, or quoted text, from a command's arguments. False if there is no more. */
bool dot_word(const char **rest, struct mg_buffer *out);
/* Only a line break between tokens ends a line: one in a name, a string or a comment is escaped. */
void print_sql(const char *);

/* files.c and import.c: each takes the rest of its command's line. */
bool dot_read(struct shell *, const char *);
bool dot_dump(struct shell *, const char *);
bool dot_import(struct shell *, const char *);

/* complete.c */
completer shell_complete;
