#include "protocol/rows/sink.h"

char *
mg_sink_make_room(struct mg_sink *sink, size_t size)
{
	if (!sink->buffer.failed && sink->buffer.length >= sink->mark && !sink->drain(sink->arg))
		sink->buffer.failed = sink->drain_failed = true;
	return mg_buffer_reserve(&sink->buffer, size);
}

void
mg_sink_add_pieces(struct mg_sink *sink, const char *bytes, size_t length)
{
	for (size_t at = 0; at < length; at += MG_SINK_PIECE) {
		size_t piece = length - at < MG_SINK_PIECE ? length - at : MG_SINK_PIECE;
		char *room = mg_sink_room(sink, piece);

		if (room == NULL)
			return;
		mg_sink_wrote(sink, mempcpy(room, bytes + at, piece));
	}
}
