#include "supervisor/net/outline.h"

#include <string.h>

#define MAX_MEMBER 128
#define MAX_MEMBERS 2048

/* What jansson allocates for each, with its mark and room for tables to grow. */
#define OBJECT_BYTES 240
#define ARRAY_BYTES 128
#define STRING_BYTES 48
#define KEY_BYTES 80
#define VALUE_BYTES 56

static void
end_member(struct outline *outline, const char *text, size_t at)
{
	size_t length = at - outline->member_at;

	if (length <= MAX_MEMBER && outline->members.length < MAX_MEMBERS) {
		mg_buffer_puts(&outline->members, ",");
		mg_buffer_add(&outline->members, text + outline->member_at, length);
	}
	outline->member_at = at + 1;
}

static void
read_mark(struct outline *outline, const char *text, size_t at)
{
	switch (text[at]) {
	case '"':
		outline->quoted = true;
		outline->tree_bytes += STRING_BYTES;
		break;
	case ':':
		outline->tree_bytes += KEY_BYTES;
		break;
	case '{':
	case '[':
		outline->tree_bytes += text[at] == '{' ? OBJECT_BYTES : ARRAY_BYTES;
		if (outline->depth++ == 0)
			outline->member_at = at + 1;
		break;
	case ',':
		outline->tree_bytes += VALUE_BYTES;
		if (outline->depth == 1)
			end_member(outline, text, at);
		break;
	case '}':
	case ']':
		if (outline->depth-- == 1)
			end_member(outline, text, at);
		break;
	default:
		break;
	}
}

/* An escape that is cut in two leaves it one past the end, where it goes on. */
void
outline_extend(struct outline *outline, const struct mg_buffer *body)
{
	const char *text = body->data;
	size_t at = outline->read;

	for (; at < body->length; at++) {
		if (!outline->quoted) {
			read_mark(outline, text, at);
			continue;
		}
		at += strcspn(text + at, "\"\\");
		if (at == body->length)
			break;
		outline->quoted = text[at] != '"';
		at += text[at] == '\\';
	}
	outline->read = at;
}
