#include "protocol/text/text.h"

size_t
mg_utf8_decode(const char *text, size_t length, uint32_t *code_point)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	uint32_t value = bytes[0];
	size_t size = value >= 0xf0 ? 4 : value >= 0xe0 ? 3 : 2;

	*code_point = value;
	if (value < 0x80)
		return 1;
	if (value < 0xc2 || value > 0xf4 || size > length)
		return 0;
	value &= 0x7fU >> size;
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3fU);
	}
	if (value < smallest[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*code_point = value;
	return size;
}

bool
mg_utf8_valid(const char *text, size_t length)
{
	uint32_t code_point;

	for (size_t at = 0, size; at < length; at += size) {
		size = (unsigned char)text[at] < 0x80
		    ? 1
		    : mg_utf8_decode(text + at, length - at, &code_point);
		if (size == 0)
			return false;
	}
	return true;
}

void
mg_text_repair(struct mg_buffer *out, const char *text, size_t length)
{
	uint32_t code_point;

	for (size_t at = 0, size; at<length; at += size> 0 ? size : 1) {
		size = mg_utf8_decode(text + at, length - at, &code_point);
		if (size > 0)
			mg_buffer_add(out, text + at, size);
		else
			mg_buffer_puts(out, "\xef\xbf\xbd");
	}
}

/* C1 controls, line and paragraph separators, and the marks that change the direction of text. */
static bool
invisible(uint32_t c)
{
	return (c >= 0x80 && c <= 0x9f) || c == 0x61c || c == 0x200e || c == 0x200f ||
	    (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

size_t
mg_text_plain(const char *text, size_t length)
{
	size_t at = 0;

	while (at < length && text[at] >= ' ' && text[at] <= '~')
		at++;
	return at;
}

void
mg_text_escape(struct mg_buffer *out, const char *text, size_t length)
{
	uint32_t c;

	for (size_t at = 0, size; at<length; at += size> 0 ? size : 1) {
		if ((size = mg_text_plain(text + at, length - at)) > 0) {
			mg_buffer_add(out, text + at, size);
			continue;
		}
		size = mg_utf8_decode(text + at, length - at, &c);
		if (c == '\n' || c == '\t' || c == '\r')
			mg_buffer_puts(out, c == '\n' ? "\\n" : c == '\t' ? "\\t" : "\\r");
		else if (size == 0 || c < 0x20 || c == 0x7f)
			mg_buffer_printf(out, "\\x%02x", c);
		else if (invisible(c))
			mg_buffer_printf(out, "\\u%04x", c);
		else
			mg_buffer_add(out, text + at, size);
	}
}

bool
mg_unicode_blank(uint32_t c)
{
	return c <= ' ' || (c >= 0x7f && c <= 0xa0) || c == 0x1680 ||
	    (c >= 0x2000 && c <= 0x200b) || c == 0x2028 || c == 0x2029 || c == 0x202f ||
	    c == 0x205f || c == 0x3000 || c == 0xfeff;
}

bool
mg_text_blank(const char *text, size_t length)
{
	uint32_t c;

	for (size_t at = 0, size; at < length; at += size)
		if ((size = mg_utf8_decode(text + at, length - at, &c)) == 0 ||
		    !mg_unicode_blank(c))
			return false;
	return true;
}
