#include "tools/mgctl/sql/editor.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/mgctl/frame/report.h"

#define HISTORY_ENTRIES 1000

static const char *current_prompt;

static const char *
give_prompt(EditLine *line)
{
	(void)line;
	return current_prompt;
}

static char *
history_path(void)
{
	const char *chosen = getenv("MG_HISTORY"), *home = getenv("HOME");
	char *path;

	if (chosen != NULL)
		return *chosen != '\0' ? must(strdup(chosen)) : NULL;
	return home != NULL && asprintf(&path, "%s/.mgctl_history", home) >= 0 ? path : NULL;
}

void
editor_open(struct editor *editor)
{
	HistEvent event;

	setlocale(LC_CTYPE, "C.UTF-8");
	*editor = (struct editor){ must(el_init("mgctl", stdin, stdout, stderr)),
		must(history_init()), history_path() };
	history(editor->history, &event, H_SETSIZE, HISTORY_ENTRIES);
	history(editor->history, &event, H_SETUNIQUE, 1);
	if (editor->history_path != NULL)
		history(editor->history, &event, H_LOAD, editor->history_path);
	el_set(editor->line, EL_EDITOR, "emacs");
	el_set(editor->line, EL_SIGNAL, 1);
	el_set(editor->line, EL_PROMPT, give_prompt);
	el_set(editor->line, EL_HIST, history, editor->history);
	el_set(editor->line, EL_BIND, "^I", "ed-insert", NULL); /* pasted SQL keeps its tabs */
	el_set(editor->line, EL_BIND, "^R", "em-inc-search-prev", NULL);
	el_set(editor->line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
	el_set(editor->line, EL_BIND, "\033[3~", "ed-delete-next-char", NULL);
	el_source(editor->line, NULL);
}

void
editor_close(struct editor *editor)
{
	el_end(editor->line);
	history_end(editor->history);
	free(editor->history_path);
}

const char *
editor_read(struct editor *editor, const char *prompt)
{
	int count;

	current_prompt = prompt;
	return el_gets(editor->line, &count);
}

/* libedit would create the file with the umask's mode, and narrow that only afterwards. */
static bool
save(const struct editor *editor)
{
	int fd = open(editor->history_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	return fd != -1 && close(fd) == 0 &&
	    history(editor->history, &(HistEvent){ 0 }, H_SAVE, editor->history_path) != -1;
}

void
editor_remember(struct editor *editor, const char *entry)
{
	size_t length = strlen(entry);
	char *trimmed = must(strndup(entry, length - (length > 0 && entry[length - 1] == '\n')));

	history(editor->history, &(HistEvent){ 0 }, H_ENTER, trimmed);
	free(trimmed);
	if (editor->history_path == NULL || save(editor))
		return;
	report_note("could not keep the history in %s: %s", editor->history_path, strerror(errno));
	free(editor->history_path);
	editor->history_path = NULL;
}
