/* protocol/rows/sink.h: where encoded rows go: a buffer that its owner may empty as it fills.
 * Writers ask for a little room at a time, so even one huge value passes through in pieces.
 * A failure sticks in buffer.failed. Unlike a plain buffer's, the data has no NUL after it. */
#pragma once
#include <string.h>

#include "protocol/text/buffer.h"

/* The most room that a writer asks for at once. */
#define MG_SINK_PIECE 16384

struct mg_sink {
	struct mg_buffer buffer;
	/* Called once the buffer holds "mark" bytes, to empty it or move the mark. */
	bool (*drain)(void *arg);
	void *arg;
	size_t mark; /* SIZE_MAX without a drain */
	bool drain_failed; /* that is why the buffer has failed, and not a lack of memory */
};

char *mg_sink_make_room(struct mg_sink *, size_t);
void mg_sink_add_pieces(struct mg_sink *, const char *, size_t);

static inline bool
mg_sink_has_room(const struct mg_sink *sink, size_t size)
{
	return sink->buffer.length < sink->mark &&
	    size < sink->buffer.capacity - sink->buffer.length;
}

/* Where up to this many bytes may be written, or NULL. mg_sink_wrote() then says how far. */
static inline char *
mg_sink_room(struct mg_sink *sink, size_t size)
{
	if (mg_sink_has_room(sink, size))
		return sink->buffer.data + sink->buffer.length;
	return mg_sink_make_room(sink, size);
}

static inline void
mg_sink_wrote(struct mg_sink *sink, const char *end)
{
	sink->buffer.length = (size_t)(end - sink->buffer.data);
}

static inline void
mg_sink_add(struct mg_sink *sink, const void *bytes, size_t length)
{
	if (length > 0 && length <= MG_SINK_PIECE && mg_sink_has_room(sink, length)) {
		memcpy(sink->buffer.data + sink->buffer.length, bytes, length);
		sink->buffer.length += length;
	} else {
		mg_sink_add_pieces(sink, bytes, length);
	}
}

static inline void
mg_sink_puts(struct mg_sink *sink, const char *text)
{
	mg_sink_add(sink, text, strlen(text));
}
