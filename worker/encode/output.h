/* worker/encode/output.h: encoded bytes on their way out. They stay in memory up to MG_INLINE_MAX
 * and then go to a spool; a stream's go to its pipe. As they pass, the byte limit is enforced and
 * the job is checked for a stop. A failure of either sticks in the sink. */
#pragma once
#include "protocol/rows/sink.h"
#include "worker/encode/encode.h"

#define OUTPUT_UNLIMITED INT64_MAX

/* How much a sink takes between two checks; with the piece that crosses it, 64 KiB. */
#define OUTPUT_STRIDE ((size_t)3 * MG_SINK_PIECE)

/* It must not move once initialised. */
struct output {
	struct mg_sink sink;
	struct worker *worker;
	uint64_t limit;
	uint64_t withheld; /* bytes that count against the limit, though others send them */
	uint64_t flushed;
	int fd;
	bool stream;
	unsigned durable_version; /* SQLite's data version when a stream last waited for a sync */
	bool lost; /* bytes have left memory, and not arrived */
};

void output_init(struct output *, struct worker *, uint64_t limit);
/* Whether all went well so far, and this many more bytes are within the limit. */
bool output_fits(struct output *, uint64_t more);
/* Sends on what is in memory. */
bool output_flush(struct output *);
/* Replaces, or reads back, bytes that were put earlier. Not for a stream. */
bool output_patch(struct output *, uint64_t offset, const void *, size_t);
bool output_read(struct output *, uint64_t offset, void *, size_t);
/* Drops what was put from this offset on, and forgets a failure that came of it. Fails, and leaves
 * the error alone, if earlier bytes may be missing or a stream has sent those. */
bool output_truncate(struct output *, uint64_t offset);
/* Makes the bytes the job's result, or sends a stream's last ones and closes its pipe. */
bool output_finish(struct output *);
void output_free(struct output *);

/* These set the error and return false. */
bool output_over_limit(struct mg_error *, uint64_t limit);
bool output_no_memory(struct mg_error *);

static inline uint64_t
output_size(const struct output *output)
{
	return output->flushed + output->sink.buffer.length;
}
