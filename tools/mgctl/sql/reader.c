#include "tools/mgctl/sql/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/text/script.h"
#include "protocol/text/units.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/terminal.h"

#define CHUNK_SIZE ((size_t)256 << 10)
#define TAIL_SIZE 256 /* holds any ":timeout" line */

struct mg_position
position_add(struct mg_position from, struct mg_position distance)
{
	return (struct mg_position){ from.line + distance.line - 1,
		distance.line > 1 ? distance.column : from.column + distance.column - 1 };
}

static bool
take_timeout(struct reader *reader, const char *line)
{
	int64_t timeout_ms;

	if (!mg_script_timeout_line(line + strspn(line, " \t"), &timeout_ms))
		return false;
	reader->timeout_ms = MIN(reader->timeout_ms, timeout_ms);
	return true;
}

/* Returns the end of the text without its last line, if that is a timeout. */
static const char *
take_last_timeout(struct reader *reader, const char *text, const char *end)
{
	const char *last = end, *line;

	while (last > text && strchr(" \t\r\n", last[-1]) != NULL)
		last--;
	line = memrchr(text, '\n', (size_t)(last - text));
	return line != NULL && take_timeout(reader, line + 1) ? line : end;
}

static bool
read_failed(const struct reader *reader)
{
	report_note("could not read %s: %s", reader->name, strerror(errno));
	return false;
}

bool
reader_open(struct reader *reader, const char *path)
{
	bool standard = strcmp(path, "-") == 0;
	char tail[TAIL_SIZE + 1] = "";
	struct stat file;
	ssize_t length;

	*reader = (struct reader){ .name = standard ? "<stdin>" : path,
		.fd = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC),
		.position = { 1, 1 },
		.timeout_ms = INT64_MAX };
	if (reader->fd == -1 || fstat(reader->fd, &file) == -1)
		return read_failed(reader);
	if (!S_ISREG(file.st_mode))
		return true;
	reader->size = file.st_size;
	/* A timeout on the last line covers the whole script. A pipe's is only met at its end. */
	length = pread(reader->fd, tail, TAIL_SIZE, MAX(file.st_size - TAIL_SIZE, 0));
	if (length > 0)
		take_last_timeout(reader, tail, tail + length);
	return true;
}

void
reader_close(struct reader *reader)
{
	if (reader->fd > STDIN_FILENO)
		close(reader->fd);
	mg_buffer_free(&reader->held);
}

static bool
read_chunk(struct reader *reader)
{
	struct pollfd events[] = { { reader->fd, .events = POLLIN },
		{ interrupt_fd(), .events = POLLIN } };
	char *room = mg_buffer_reserve(&reader->held, CHUNK_SIZE);
	ssize_t length;

	if (room == NULL || (poll(events, 2, -1) == -1 && errno != EINTR))
		return read_failed(reader);
	if (interrupt_requested())
		return false;
	if ((length = read(reader->fd, room, CHUNK_SIZE)) == -1)
		return errno == EAGAIN || read_failed(reader);
	room[length] = '\0';
	reader->held.length += (size_t)length;
	reader->ended = length == 0;
	if (strlen(room) == (size_t)length)
		return true;
	report_note("%s:%zu: %s", reader->name,
	    position_add(reader->position, mg_text_position(reader->held.data, room + strlen(room)))
		.line,
	    strcmp(room, "SQLite format 3") == 0
		? "this is a database, not SQL text; load it with mgctl tenant import"
		: "a NUL byte: SQL must be UTF-8 text (convert UTF-16 with iconv)");
	return false;
}

bool
reader_fill(struct reader *reader, size_t bytes)
{
	struct mg_buffer *held = &reader->held;

	if (reader->at > 0) {
		held->length -= reader->at;
		memmove(held->data, held->data + reader->at, held->length + 1);
		reader->at = 0;
	}
	while (!reader->ended && held->length <= bytes)
		if (!read_chunk(reader))
			return false;
	return true;
}

struct mg_lexer
reader_held(const struct reader *reader)
{
	return (struct mg_lexer){ reader->held.data + reader->at,
		reader->held.data + reader->held.length };
}

static void
consume(struct reader *reader, const char *until)
{
	const char *text = reader->held.data + reader->at;

	reader->position = position_add(reader->position, mg_text_position(text, until));
	reader->consumed += until - text;
	reader->at += (size_t)(until - text);
}

static void
take_first_timeout(struct reader *reader)
{
	struct mg_lexer lexer = reader_held(reader);

	mg_lexer_seek_statement(&lexer);
	if (take_timeout(reader, lexer.next))
		consume(reader, strchrnul(lexer.next, '\n'));
}

/* Doubles what is held, so that a long statement is scanned only a few times. */
static bool
hold_more(struct reader *reader, const char *statement)
{
	size_t pending = reader->held.length - reader->at;

	if (pending < READER_MAX_HELD)
		return reader_fill(reader, MIN(2 * pending, READER_MAX_HELD));
	consume(reader, statement);
	report_note("%s:%zu: no statement ends within %s; is a quote left open?", reader->name,
	    reader->position.line, mg_size_format(READER_MAX_HELD).text);
	return false;
}

enum read_result
reader_next(struct reader *reader, struct statement *out)
{
	struct mg_lexer lexer;
	bool whole;

	if (reader->consumed == 0) {
		if (!reader_fill(reader, TAIL_SIZE))
			return READ_FAILED;
		take_first_timeout(reader);
	}
	for (;;) {
		lexer = reader_held(reader);
		mg_lexer_seek_statement(&lexer);
		out->text = lexer.next;
		whole = mg_lexer_skip_statement(&lexer);
		if (whole || reader->ended)
			break;
		if (!hold_more(reader, out->text))
			return READ_FAILED;
	}
	if (!whole)
		lexer.next = take_last_timeout(reader, reader->held.data + reader->at, lexer.end);
	if (lexer.next <= out->text)
		return READ_END;
	consume(reader, out->text);
	out->position = reader->position;
	out->length = (size_t)(lexer.next - out->text);
	consume(reader, lexer.next);
	return READ_STATEMENT;
}

bool
reader_check_start(const struct reader *reader)
{
	struct mg_lexer lexer = reader_held(reader), ahead = lexer;

	for (struct mg_token token; (token = mg_lexer_raw(&ahead)).kind != MG_TOKEN_END;) {
		if (!mg_token_hides_line(token))
			continue;
		report_note("%s:%zu: a line ends with CR alone, which does not end a -- comment; "
			    "convert such line ends to LF",
		    reader->name, mg_text_position(lexer.next, token.text).line);
		return false;
	}
	if (reader->ended && !mg_lexer_seek_statement(&lexer))
		report_note("%s holds no statement", reader->name);
	return true;
}
