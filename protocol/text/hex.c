#include "protocol/text/hex.h"

#include <sodium.h>

bool
mg_hex_append(struct mg_buffer *out, const void *bytes, size_t length)
{
	char *room = mg_buffer_reserve(out, 2 * length);

	if (room == NULL)
		return false;
	sodium_bin2hex(room, 2 * length + 1, bytes, length);
	out->length += 2 * length;
	return true;
}
