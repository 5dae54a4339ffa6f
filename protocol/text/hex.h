/* protocol/text/hex.h: bytes as hex digits. */
#pragma once
#include "protocol/text/buffer.h"

/* Appends two lower-case digits for each byte. */
bool mg_hex_append(struct mg_buffer *, const void *, size_t length);
