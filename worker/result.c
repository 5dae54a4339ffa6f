#include "worker/result.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "worker/job.h"

#define PIPE_BYTES (1 << 20)

/* The encoder keeps an error of its own. */
static bool
relay(const struct worker *worker, bool ok, struct mg_error *error)
{
	if (!ok)
		*error = worker->error;
	return ok;
}

static bool
check(void *worker, struct mg_error *error)
{
	return relay(worker, job_check(worker), error);
}

static int
spool_open(void *worker, struct mg_error *error)
{
	int fd = job_spool_open(worker);

	relay(worker, fd != -1, error);
	return fd;
}

static bool
spool_grow(void *worker, size_t bytes, struct mg_error *error)
{
	return relay(worker, job_spool_grow(worker, bytes), error);
}

static int
stream_open(void *arg, struct mg_error *error)
{
	struct worker *worker = arg;
	int ends[2];

	if (!relay(worker, job_phase(worker, MG_STREAMING), error))
		return -1;
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) == -1) {
		mg_fail_errno(error, "could not make a pipe for the stream");
		return -1;
	}
	fcntl(ends[1], F_SETPIPE_SZ, PIPE_BYTES); /* a smaller one is only slower */
	job_send(worker, &(struct mg_message){ .type = MG_MSG_STREAM },
	    &(struct mg_parcel){ .fds = { ends[0] }, .nfds = 1 });
	close(ends[0]);
	return ends[1];
}

static bool
stream_wait(void *worker, int pipe, struct mg_error *error)
{
	return relay(worker, job_wait(worker, pipe, POLLOUT), error);
}

struct encoder_host
result_host(struct worker *worker)
{
	return (
	    struct encoder_host){ check, spool_open, spool_grow, stream_open, stream_wait, worker };
}

bool
result_finish(struct worker *worker, struct encoder *encoder)
{
	struct encoder_result result;
	int fd;

	if ((worker->phase != MG_STREAMING && !job_phase(worker, MG_SERIALIZING)) ||
	    !encoder_finish(encoder, &result, &worker->error))
		return false;
	worker->block->progress.rows = worker->reply.done.rows = result.rows;
	worker->block->progress.bytes = result.size;
	if (result.fd == -1)
		return job_return(worker, result.bytes, result.bytes != NULL ? result.size : 0);
	if ((fd = fcntl(result.fd, F_DUPFD_CLOEXEC, 0)) == -1)
		return mg_fail_errno(&worker->error, "could not pass the result on");
	job_return_file(worker, fd, result.size);
	return true;
}
