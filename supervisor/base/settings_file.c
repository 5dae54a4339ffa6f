#include "supervisor/base/settings_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/file.h"
#include "protocol/text/buffer.h"

#define LARGEST_FILE (1 << 20)
#define LONGEST_LINE (2 * PATH_MAX)
#define BLANKS " \t"
#define COMMENT_MARKS "#;"
#define NO_BREAK_SPACE "\xc2\xa0"
#define SECTION "mgd"

struct reading {
	const char *rest;
	int line;
	settings_setter *set;
	void *arg;
	bool failed;
	struct mg_error problem;
};

static bool
starts_comment(char c)
{
	return c != '\0' && strchr(COMMENT_MARKS, c) != NULL;
}

/* inih does not tell its handler the line number, so the lines are counted as they go in. */
static char *
next_line(char *line, int size, void *arg)
{
	struct reading *reading = arg;
	const char *start = reading->rest;
	size_t length = strcspn(start, "\r\n");

	if (*start == '\0' || reading->failed)
		return NULL;
	reading->line++;
	reading->rest += length;
	reading->rest += *reading->rest == '\r';
	reading->rest += *reading->rest == '\n';
	/* A comment may be cut short, but no value may. */
	if (length >= (size_t)size) {
		length = (size_t)size - 1;
		if (!starts_comment(start[strspn(start, BLANKS)])) {
			reading->failed = true;
			mg_fail(&reading->problem, MG_INVALID_QUERY_OPTIONS,
			    "the line is longer than %zu bytes", length);
			return NULL;
		}
	}
	memcpy(line, start, length);
	line[length] = '\0';
	/* Text pasted from a web page has these in place of spaces. */
	for (char *at = line; (at = strstr(at, NO_BREAK_SPACE)) != NULL;)
		*(char *)memmove(at, at + 1, strlen(at)) = ' ';
	return line;
}

/* Finds the value within quotes or before a comment. inih's comments would cut quoted text. */
static bool
bare_value(const char *text, char value[LONGEST_LINE])
{
	size_t length = 0;

	if (*text == '"' || *text == '\'') {
		const char *end = strchr(text + 1, *text), *after;

		if (end == NULL)
			return false;
		after = end + 1 + strspn(end + 1, BLANKS);
		if (*after != '\0' && !starts_comment(*after))
			return false;
		length = (size_t)(end - ++text);
	} else {
		for (size_t at = 0; text[at] != '\0' && !starts_comment(text[at]);) {
			length = at + strcspn(text + at, BLANKS);
			at = length + strspn(text + length, BLANKS);
		}
	}
	memcpy(value, text, length);
	value[length] = '\0';
	return true;
}

static int
take_setting(void *arg, const char *section, const char *written, const char *text)
{
	struct reading *reading = arg;
	char name[LONGEST_LINE] = "", value[LONGEST_LINE];
	bool ok;

	for (size_t i = 0; written[i] != '\0'; i++)
		name[i] = (char)tolower((unsigned char)written[i]);
	if (*section != '\0' && strcasecmp(section, SECTION) != 0)
		ok = mg_fail(&reading->problem, MG_INVALID_QUERY_OPTIONS,
		    "%.80s is in section [%s], but the only section is [" SECTION "]; "
		    "a tenant's own settings are made with mgctl tenant set",
		    name, section);
	else if (!bare_value(text, value))
		ok = mg_fail(&reading->problem, MG_INVALID_QUERY_OPTIONS,
		    "the quotes around the value of %.80s do not match", name);
	else
		ok = reading->set(reading->arg, name, value, &reading->problem);
	reading->failed = !ok;
	return ok;
}

static bool
parse(const char *path, struct reading *reading, struct mg_error *error)
{
	int bad_line;

	/* Debian's inih takes its options from these variables. */
	ini_allow_multiline = false;
	ini_allow_inline_comments = false;
	ini_stop_on_first_error = true;
	ini_max_line = LONGEST_LINE;
	bad_line = ini_parse_stream(next_line, reading, take_setting, reading);
	if (bad_line == 0 && !reading->failed)
		return true;
	return mg_fail(error, MG_INVALID_QUERY_OPTIONS, "%s:%d: %s", path, reading->line,
	    reading->failed ? reading->problem.message
			    : "expected \"name = value\", \"[" SECTION "]\" or a comment");
}

static bool
read_text(int fd, const char *path, struct mg_buffer *text, struct mg_error *error)
{
	if (!mg_file_read(fd, text, LARGEST_FILE))
		return mg_fail_errno(error, "could not read %s", path);
	if (memchr(text->data, '\0', text->length) != NULL)
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS,
		    "%s holds NUL bytes, as UTF-16 does; save it as UTF-8 text", path);
	return text->length <= LARGEST_FILE ||
	    mg_fail(error, MG_INVALID_QUERY_OPTIONS,
		"%s is over 1MiB, too large for a file of settings", path);
}

bool
settings_file_read(
    int data_fd, const char *file, settings_setter *set, void *arg, struct mg_error *error)
{
	const char *path = file != NULL ? file : MG_FILE_CONFIG;
	struct mg_buffer text = { 0 };
	int fd;
	bool ok;

	if (file == NULL && data_fd == -1)
		return true;
	fd = openat(file != NULL ? AT_FDCWD : data_fd, path, O_RDONLY | O_CLOEXEC);
	if (fd == -1)
		return (file == NULL && errno == ENOENT) ||
		    mg_fail_errno(error, "could not open %s", path);
	ok = read_text(fd, path, &text, error) &&
	    (text.length == 0 ||
		parse(path, &(struct reading){ .rest = text.data, .set = set, .arg = arg }, error));
	close(fd);
	mg_buffer_free(&text);
	return ok;
}
