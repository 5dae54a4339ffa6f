/* tools/mgctl/sql/editor.h: line editing, and a history that only its user can read: the file
 * $MG_HISTORY (none if that is empty), or else ~/.mgctl_history. One editor at a time. */
#pragma once
#include <histedit.h>

struct editor {
	EditLine *line;
	History *history;
	char *history_path; /* or NULL */
};

void editor_open(struct editor *);
void editor_close(struct editor *);
/* A line with its newline, valid until the next call; NULL at the end of input or on a signal. */
const char *editor_read(struct editor *, const char *prompt);
void editor_remember(struct editor *, const char *entry);
