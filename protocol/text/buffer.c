#include "protocol/text/buffer.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIN_CAPACITY 256

bool (*mg_buffer_may_grow)(size_t);

char *
mg_buffer_reserve(struct mg_buffer *buffer, size_t more)
{
	size_t capacity;
	char *data = NULL;

	if (buffer->failed)
		return NULL;
	if (more < buffer->capacity - buffer->length)
		return buffer->data + buffer->length;
	capacity = buffer->capacity < MIN_CAPACITY ? MIN_CAPACITY : 2 * buffer->capacity;
	if (capacity <= buffer->length + more)
		capacity = buffer->length + more + 1;
	if (more < SIZE_MAX / 4 &&
	    (mg_buffer_may_grow == NULL || mg_buffer_may_grow(capacity - buffer->capacity)))
		data = realloc(buffer->data, capacity);
	if (data == NULL) {
		buffer->failed = true;
		return NULL;
	}
	buffer->data = data;
	buffer->capacity = capacity;
	return data + buffer->length;
}

bool
mg_buffer_add(struct mg_buffer *buffer, const void *bytes, size_t length)
{
	char *end = mg_buffer_reserve(buffer, length);

	if (end == NULL)
		return false;
	if (length > 0)
		memcpy(end, bytes, length);
	end[length] = '\0';
	buffer->length += length;
	return true;
}

bool
mg_buffer_puts(struct mg_buffer *buffer, const char *text)
{
	return mg_buffer_add(buffer, text, strlen(text));
}

bool
mg_buffer_printf(struct mg_buffer *buffer, const char *format, ...)
{
	size_t length = 0;
	char *end;

	while ((end = mg_buffer_reserve(buffer, length)) != NULL) {
		size_t room = buffer->capacity - buffer->length;
		va_list args;

		va_start(args, format);
		length = (size_t)vsnprintf(end, room, format, args);
		va_end(args);
		if (length < room) {
			buffer->length += length;
			return true;
		}
		*end = '\0';
	}
	return false;
}

void
mg_buffer_free(struct mg_buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct mg_buffer){ 0 };
}
