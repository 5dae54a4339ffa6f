#include "tools/mgctl/shell/editor.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tools/mgctl/frame/report.h"

#define HISTORY_ENTRIES 1000
#define SHOWN_CHOICES 60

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

static bool
continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* How much of the first choice all of them start with, whatever the case. */
static size_t
shared_length(const struct mg_buffer *choices)
{
	const char *first = choices->data;
	size_t length = strlen(first);

	for (const char *at = first; at < first + choices->length; at += strlen(at) + 1)
		while (strncasecmp(first, at, length) != 0 || continues_character(first[length]))
			length--;
	return length;
}

static void
show_choices(const struct mg_buffer *choices)
{
	MG_AUTO_BUFFER list = { 0 };
	const char *at = choices->data, *end = at + choices->length;

	for (int count = 0; at < end && count < SHOWN_CHOICES; at += strlen(at) + 1, count++)
		mg_buffer_printf(&list, "%s  ", at);
	putchar('\n');
	print_line("%s%s", (char *)must(list.data), at < end ? "..." : "");
	print_flush();
}

/* A tab that indents, or that more input follows as in a paste, stays a tab. */
static unsigned char
on_tab(EditLine *line, int key)
{
	const LineInfo *info = el_line(line);
	size_t cursor = (size_t)(info->cursor - info->buffer), start, shared;
	MG_AUTO_BUFFER text = { 0 };
	MG_AUTO_BUFFER choices = { 0 };
	struct editor *editor;
	int waiting = 0, characters = 0;

	(void)key;
	mg_buffer_add(&text, info->buffer, (size_t)(info->lastchar - info->buffer));
	ioctl(STDIN_FILENO, FIONREAD, &waiting);
	if (waiting > 0 || strspn(must(text.data), " \t") >= cursor)
		return el_insertstr(line, "\t") == 0 ? CC_REFRESH : CC_ERROR;
	el_get(line, EL_CLIENTDATA, &editor);
	start = editor->complete(editor->arg, text.data, cursor, &choices);
	if (choices.length == 0 || choices.failed)
		return CC_ERROR;
	shared = shared_length(&choices);
	if (shared + 1 < choices.length && shared <= cursor - start) {
		show_choices(&choices);
		return CC_REDISPLAY;
	}
	for (size_t at = start; at < cursor; at++)
		characters += !continues_character(text.data[at]);
	el_deletestr(line, characters);
	choices.data[shared] = '\0';
	return el_insertstr(line, choices.data) == 0 ? CC_REFRESH : CC_ERROR;
}

void
editor_open(struct editor *editor, completer *complete, void *arg)
{
	HistEvent event;

	setlocale(LC_CTYPE, "C.UTF-8");
	*editor = (struct editor){ complete, arg, must(el_init("mgctl", stdin, stdout, stderr)),
		must(history_init()), history_path() };
	history(editor->history, &event, H_SETSIZE, HISTORY_ENTRIES);
	history(editor->history, &event, H_SETUNIQUE, 1);
	if (editor->history_path != NULL)
		history(editor->history, &event, H_LOAD, editor->history_path);
	el_set(editor->line, EL_EDITOR, "emacs");
	el_set(editor->line, EL_SIGNAL, 1);
	el_set(editor->line, EL_PROMPT, give_prompt);
	el_set(editor->line, EL_HIST, history, editor->history);
	el_set(editor->line, EL_CLIENTDATA, editor);
	/* The narrow call copies both texts, and never frees them. */
	el_wset(editor->line, EL_ADDFN, L"complete", L"Complete a name", on_tab);
	el_set(editor->line, EL_BIND, "^I", "complete", NULL);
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
