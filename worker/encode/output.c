#include "worker/encode/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "protocol/system/file.h"
#include "worker/job.h"

#define PIPE_BYTES (1 << 20)

bool
output_over_limit(struct mg_error *error, uint64_t limit)
{
	return mg_fail(error, MG_RESULT_LIMIT_EXCEEDED,
	    "the result is larger than %" PRIu64 " bytes; select less, or raise the request's "
	    "max_output_bytes, or ask an admin to raise the credential's or the tenant's "
	    "max_output_size",
	    limit);
}

bool
output_no_memory(struct mg_error *error)
{
	return mg_fail(error, MG_MEMORY_LIMIT_EXCEEDED,
	    "out of memory while encoding the result; select smaller values, or raise max_memory");
}

bool
output_fits(struct output *output, uint64_t more)
{
	if (output->sink.buffer.failed)
		return !output->sink.drain_failed && output_no_memory(&output->worker->error);
	return output_size(output) + output->withheld + more <= output->limit ||
	    output_over_limit(&output->worker->error, output->limit);
}

static bool
write_spool(struct output *output, uint64_t offset, const char *bytes, size_t length)
{
	return mg_file_write(output->fd, bytes, length, offset) ||
	    mg_fail_errno(&output->worker->error, "could not spool the result");
}

/* Tells mgd that a stream begins. Returns the pipe to write it to, or -1. */
static int
open_pipe(struct worker *worker)
{
	int ends[2];

	if (!job_phase(worker, MG_STREAMING))
		return -1;
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) == -1) {
		mg_fail_errno(&worker->error, "could not make a pipe for the stream");
		return -1;
	}
	fcntl(ends[1], F_SETPIPE_SZ, PIPE_BYTES); /* a smaller one is only slower */
	job_send(worker, &(struct mg_message){ .type = MG_MSG_STREAM },
	    &(struct mg_parcel){ .fds = { ends[0] }, .nfds = 1 });
	close(ends[0]);
	return ends[1];
}

static bool
write_pipe(struct output *output, const char *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t count = write(output->fd, bytes + done, length - done);

		if (count >= 0)
			done += (size_t)count;
		else if (errno != EAGAIN && errno != EINTR)
			return mg_fail_errno(&output->worker->error, "could not send the stream");
		else if (!job_wait(output->worker, output->fd, POLLOUT))
			return false;
	}
	return true;
}

/* A stream does not pass mgd's gate, so it waits here whenever the database has changed under it.
 */
static bool
await_durable(struct output *output)
{
	struct worker *worker = output->worker;
	unsigned version = 0;

	sqlite3_file_control(worker->db, "main", SQLITE_FCNTL_DATA_VERSION, &version);
	if (output->fd != -1 && version == output->durable_version)
		return true;
	output->durable_version = version;
	return job_await_durable(worker);
}

bool
output_flush(struct output *output)
{
	struct mg_buffer *buffer = &output->sink.buffer;
	bool ok;

	if (!output_fits(output, 0) || (output->stream && !await_durable(output)))
		return false;
	if (output->fd == -1)
		output->fd = (output->stream ? open_pipe : job_spool_open)(output->worker);
	if (output->fd == -1)
		return false;
	if (output->stream)
		ok = write_pipe(output, buffer->data, buffer->length);
	else
		ok = job_spool_grow(output->worker, buffer->length) &&
		    write_spool(output, output->flushed, buffer->data, buffer->length);
	output->lost |= !ok;
	output->flushed += buffer->length;
	buffer->length = 0;
	output->sink.mark = OUTPUT_STRIDE;
	return ok;
}

static bool
drain(void *arg)
{
	struct output *output = arg;

	if (!job_check(output->worker))
		return false;
	if (output->sink.buffer.length > MG_INLINE_MAX && !output_flush(output))
		return false;
	output->sink.mark = output->sink.buffer.length + OUTPUT_STRIDE;
	return output_fits(output, 0);
}

void
output_init(struct output *output, struct worker *worker, uint64_t limit)
{
	*output = (struct output){ .sink = { .drain = drain, .arg = output, .mark = OUTPUT_STRIDE },
		.worker = worker,
		.limit = limit,
		.fd = -1 };
}

/* How many of these bytes are in the spool. The rest are in memory. */
static size_t
spooled_part(const struct output *output, uint64_t offset, size_t length)
{
	uint64_t after = offset < output->flushed ? output->flushed - offset : 0;

	return after < length ? after : length;
}

bool
output_patch(struct output *output, uint64_t offset, const void *bytes, size_t length)
{
	size_t spooled = spooled_part(output, offset, length);

	if (!output_fits(output, 0))
		return false;
	if (spooled < length)
		memcpy(output->sink.buffer.data + (offset + spooled - output->flushed),
		    (const char *)bytes + spooled, length - spooled);
	return write_spool(output, offset, bytes, spooled);
}

bool
output_read(struct output *output, uint64_t offset, void *bytes, size_t length)
{
	size_t spooled = spooled_part(output, offset, length);

	if (spooled < length)
		memcpy((char *)bytes + spooled,
		    output->sink.buffer.data + (offset + spooled - output->flushed),
		    length - spooled);
	for (size_t done = 0; done < spooled;) {
		ssize_t count =
		    pread(output->fd, (char *)bytes + done, spooled - done, (off_t)(offset + done));

		if (count > 0)
			done += (size_t)count;
		else if (count == 0)
			return mg_fail(
			    &output->worker->error, MG_QUERY_FAILED, "the spool was cut short");
		else if (errno != EINTR)
			return mg_fail_errno(&output->worker->error, "could not read the spool");
	}
	return true;
}

bool
output_truncate(struct output *output, uint64_t offset)
{
	if (output->lost || (output->stream && offset < output->flushed))
		return false;
	if (offset < output->flushed)
		output->flushed = offset;
	output->sink.buffer.length = offset - output->flushed;
	output->sink.buffer.failed = output->sink.drain_failed = false;
	output->sink.mark = output->sink.buffer.length;
	return true;
}

bool
output_finish(struct output *output)
{
	uint64_t size = output_size(output);

	if (!output->stream && output->flushed == 0 && size <= MG_INLINE_MAX) {
		if (!output_fits(output, 0))
			return false;
		job_drop_result(output->worker);
		output->worker->reply.bytes = output->sink.buffer;
		output->sink.buffer = (struct mg_buffer){ 0 };
		output->flushed = size;
		return true;
	}
	if (!output_flush(output))
		return false;
	if (output->stream)
		close(output->fd);
	else
		job_return_file(output->worker, output->fd, size);
	output->fd = -1;
	return true;
}

void
output_free(struct output *output)
{
	if (output->fd != -1)
		close(output->fd);
	output->fd = -1;
	mg_buffer_free(&output->sink.buffer);
}
