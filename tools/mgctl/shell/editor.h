/* tools/mgctl/shell/editor.h: line editing, and a history that only its user can read: the file
 * $MG_HISTORY (none if that is empty), or else ~/.mgctl_history. One editor at a time. */
#pragma once
#include <histedit.h>

#include "protocol/text/buffer.h"

/* Given the line and the cursor's offset, appends each text that could stand for the word before
 * the cursor, with a NUL after it. Returns that word's offset. */
typedef size_t completer(void *arg, const char *line, size_t cursor, struct mg_buffer *choices);

struct editor {
	completer *complete;
	void *arg;
	EditLine *line;
	History *history;
	char *history_path; /* or NULL */
};

void editor_open(struct editor *, completer *, void *arg);
void editor_close(struct editor *);
/* A line with its newline, valid until the next call; NULL at the end of input or on a signal. */
const char *editor_read(struct editor *, const char *prompt);
void editor_remember(struct editor *, const char *entry);
