/* protocol/text/text.h: callers' bytes on their way to JSON, a log or a terminal. */
#pragma once
#include <stdint.h>
#include <string.h>

#include "protocol/text/buffer.h"

/* The length of the byte-order mark that starts the bytes, or 0 if none does. */
static inline size_t
mg_bom_length(const char *text, size_t length)
{
	static const char mark[] = "\xef\xbb\xbf";
	const size_t size = sizeof mark - 1;

	return length >= size && memcmp(text, mark, size) == 0 ? size : 0;
}

/* The length of the UTF-8 character that starts the bytes, or 0 if none does. length > 0. */
size_t mg_utf8_decode(const char *, size_t length, uint32_t *code_point);
bool mg_utf8_valid(const char *, size_t length);
/* Appends the bytes, with U+FFFD for each that is not UTF-8. */
void mg_text_repair(struct mg_buffer *, const char *, size_t length);
/* Appends the bytes as one harmless line: control characters, marks that reorder text and bytes
 * that are not UTF-8 become \n, \t, \r, \xNN or \uNNNN. */
void mg_text_escape(struct mg_buffer *, const char *, size_t length);
/* How many bytes at the start are printable ASCII, which needs no escape and is one column each. */
size_t mg_text_plain(const char *text, size_t length);
/* Whether it shows nothing: a control character, or a space of any script. */
bool mg_unicode_blank(uint32_t code_point);
bool mg_text_blank(const char *, size_t length);
