#include "protocol/ipc/job.h"

/* An item is this header, then for text and blobs the bytes and a NUL. Nothing is aligned. */
struct __attribute__((packed)) header {
	uint8_t kind, type;
	uint64_t bits; /* the number, or the length */
};

static bool
has_bytes(enum mg_type type)
{
	return type == MG_TEXT || type == MG_BLOB;
}

void
mg_items_add(struct mg_buffer *list, enum mg_item_kind kind, const struct mg_value *value)
{
	struct header header = { kind, value->type,
		has_bytes(value->type) ? value->length : (uint64_t)value->integer };

	mg_buffer_add(list, &header, sizeof header);
	if (has_bytes(value->type)) {
		mg_buffer_add(list, value->bytes, value->length);
		mg_buffer_add(list, "", 1);
	}
}

void
mg_items_add_text(struct mg_buffer *list, enum mg_item_kind kind, const char *text, size_t length)
{
	mg_items_add(
	    list, kind, &(struct mg_value){ .type = MG_TEXT, .bytes = text, .length = length });
}

bool
mg_items_take(struct mg_items *items, enum mg_item_kind kind, struct mg_value *out)
{
	size_t left = (size_t)(items->end - items->next);
	struct header header;

	if (left < sizeof header)
		return false;
	memcpy(&header, items->next, sizeof header);
	if (header.kind != kind || (has_bytes(header.type) && header.bits >= left - sizeof header))
		return false;
	items->next += sizeof header;
	*out = (struct mg_value){ .type = header.type, .integer = (int64_t)header.bits };
	if (has_bytes(header.type)) {
		out->bytes = items->next;
		out->length = header.bits;
		items->next += out->length + 1;
	}
	return true;
}

bool
mg_items_find(struct mg_items *items, enum mg_item_kind kind, struct mg_value *out)
{
	while (items->next != items->end) {
		enum mg_item_kind next = (uint8_t)items->next[offsetof(struct header, kind)];

		if (!mg_items_take(items, next, out))
			break;
		if (next == kind)
			return true;
	}
	return false;
}
