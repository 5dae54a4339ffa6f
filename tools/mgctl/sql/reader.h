/* tools/mgctl/sql/reader.h: the statements of a file or a pipe, one at a time. Memory is bounded by
 * the longest statement. A function that fails has said why, unless Ctrl-C was the cause. */
#pragma once
#include <stdint.h>

#include "protocol/text/buffer.h"
#include "protocol/text/lexer.h"

/* Far above any server's max_request_size, so that a missing quote cannot exhaust memory. */
#define READER_MAX_HELD ((size_t)256 << 20)

struct statement {
	const char *text; /* from its first token to its semicolon, if any; until the next read */
	size_t length;
	struct mg_position position;
};

enum read_result {
	READ_FAILED,
	READ_END,
	READ_STATEMENT
};

struct reader {
	const char *name; /* for messages */
	int fd;
	int64_t size; /* 0 if unknown */
	int64_t consumed;
	struct mg_buffer held; /* from "at" on, read but not yet consumed */
	size_t at;
	struct mg_position position; /* of "at" */
	bool ended; /* all that remains is held */
	int64_t timeout_ms; /* the least of the ":timeout" lines met so far, or INT64_MAX */
};

/* The path "-" is standard input. Close it even if opening failed. */
bool reader_open(struct reader *, const char *path);
void reader_close(struct reader *);
/* Reads until more than this many unconsumed bytes are held, or the input ends. */
bool reader_fill(struct reader *, size_t bytes);
/* Refuses input that would succeed while doing less than its author expects. */
bool reader_check_start(const struct reader *);
/* Over what is held and not yet consumed. */
struct mg_lexer reader_held(const struct reader *);
enum read_result reader_next(struct reader *, struct statement *);

/* The position that lies so far from another: { 1, 1 } is no distance. */
struct mg_position position_add(struct mg_position from, struct mg_position distance);
