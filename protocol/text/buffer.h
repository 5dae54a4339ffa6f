/* protocol/text/buffer.h: bytes that grow. Zero is an empty buffer.
 * Invariant: once anything was added, a NUL follows the data. A failed allocation sticks, so a
 * run of additions needs one check at its end. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct mg_buffer {
	char *data;
	size_t length, capacity;
	bool failed;
};

/* If a program sets this, it is asked before any buffer grows by so many bytes. */
extern bool (*mg_buffer_may_grow)(size_t);

/* Room for this many more bytes and a NUL, at data + length; NULL without memory. Whoever writes
 * there counts the length up and adds the NUL. */
char *mg_buffer_reserve(struct mg_buffer *, size_t more);
bool mg_buffer_add(struct mg_buffer *, const void *, size_t);
bool mg_buffer_puts(struct mg_buffer *, const char *);
bool mg_buffer_printf(struct mg_buffer *, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Leaves an empty buffer. */
void mg_buffer_free(struct mg_buffer *);
/* The type of a local buffer that is freed when its block is left, as jansson's json_auto_t is. */
#define MG_AUTO_BUFFER __attribute__((cleanup(mg_buffer_free))) struct mg_buffer
