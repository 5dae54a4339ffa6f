/* mgctl's splitting of a script. However the input is cut into reads, it gives the same statements
 * and timeout, and each statement's position is where it lies. */
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/terminal.h"
#include "tools/mgctl/sql/reader.h"

#define MAX_PIECES 64 /* which a socket's buffer holds */

/* In place of mgctl's frame: no terminal, and nothing to complain of. */
void
report_note(const char *format, ...)
{
	fuzz_fail(__FILE__, __LINE__, format);
}

int
interrupt_fd(void)
{
	return -1;
}

bool
interrupt_requested(void)
{
	return false;
}

static void
open_in_pieces(struct reader *reader, const char *text, size_t size, size_t piece)
{
	int ends[2];

	REQUIRE(reader_open(reader, "/dev/null"));
	REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
	for (size_t at = 0; at < size; at += piece)
		REQUIRE(send(ends[1], text + at, MIN(piece, size - at), MSG_DONTWAIT) > 0);
	close(ends[1]);
	close(reader->fd);
	reader->fd = ends[0];
}

static void
split(const char *text, size_t size, size_t piece, struct mg_buffer *listing)
{
	struct statement statement;
	enum read_result result;
	struct reader reader;

	open_in_pieces(&reader, text, size, piece);
	while ((result = reader_next(&reader, &statement)) == READ_STATEMENT) {
		const char *source = text + reader.consumed - statement.length;
		struct mg_position position = mg_text_position(text, source);

		REQUIRE(
		    statement.length > 0 && memcmp(source, statement.text, statement.length) == 0);
		REQUIRE(statement.position.line == position.line);
		mg_buffer_printf(listing, "%td+%zu ", source - text, statement.length);
	}
	REQUIRE(result == READ_END);
	mg_buffer_printf(listing, "timeout %lld", (long long)reader.timeout_ms);
	reader_close(&reader);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_text(data, size);
	struct mg_buffer whole = { 0 }, pieced = { 0 };

	size = strlen(text);
	split(text, size, size, &whole);
	split(text, size, size / MAX_PIECES + 1, &pieced);
	REQUIRE(strcmp(whole.data, pieced.data) == 0);
	mg_buffer_free(&whole);
	mg_buffer_free(&pieced);
	free(text);
	return 0;
}
