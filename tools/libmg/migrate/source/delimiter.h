/* tools/libmg/migrate/source/delimiter.h: Atlas's "-- atlas:delimiter TEXT" on a file's first line.
 */
#pragma once
#include "protocol/text/buffer.h"

/* Writes the rest of the file with a semicolon for each delimiter, and with every line in its
 * place. The delimiter is given as that line spells it. Returns false without memory. */
bool delimiter_replace(const char *spelled, size_t length, const char *text, struct mg_buffer *out);
