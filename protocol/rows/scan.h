/* protocol/rows/scan.h: looking through text eight bytes at a time. */
#pragma once
#include <string.h>

#include "protocol/text/text.h"

#define MG_EACH_BYTE(c) (UINT64_C(0x0101010101010101) * (c))

/* Whether any of the word's bytes is below the bound, which is at most 0x80. */
static inline bool
mg_word_has_below(uint64_t word, unsigned bound)
{
	return ((word - MG_EACH_BYTE(bound)) & ~word & MG_EACH_BYTE(0x80)) != 0;
}

/* How many leading bytes hold none that the test looks for. The test gets eight at a time. */
static inline size_t
mg_scan(const char *text, size_t length, bool (*finds)(uint64_t))
{
	uint64_t word;
	size_t at = 0;

	for (; at + sizeof word <= length; at += sizeof word) {
		memcpy(&word, text + at, sizeof word);
		if (finds(word))
			break;
	}
	if (at > 0 && length - at < sizeof word) {
		memcpy(&word, text + length - sizeof word, sizeof word);
		if (!finds(word))
			return length;
	}
	while (at < length && !finds(MG_EACH_BYTE((unsigned char)text[at])))
		at++;
	return at;
}

static inline bool
mg_word_has_non_ascii(uint64_t word)
{
	return (word & MG_EACH_BYTE(0x80)) != 0;
}

/* mg_utf8_valid(), quick for ASCII. */
static inline bool
mg_scan_utf8(const char *text, size_t length)
{
	size_t ascii = mg_scan(text, length, mg_word_has_non_ascii);

	return ascii == length || mg_utf8_valid(text + ascii, length - ascii);
}
