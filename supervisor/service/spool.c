#include "supervisor/service/spool.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/system/file.h"
#include "protocol/text/units.h"

/* A result that was ready just in time still gets this long to be read. */
#define MIN_READING_NS (10 * MG_NS_PER_S)

static int
file_of(struct query_result *result)
{
	int fd = result->fd;

	result->fd = -1;
	if (fd != -1 || (fd = memfd_create("result", MFD_CLOEXEC)) == -1)
		return fd;
	if (mg_file_write(fd, result->bytes, result->size, 0))
		return fd;
	close(fd);
	return -1;
}

struct spool *
spool_of_backup(struct tenant *tenant, struct query_result *result, struct mg_error *error)
{
	int64_t on_disk = result->fd != -1 ? (int64_t)result->size : 0;
	struct spool *spool = calloc(1, sizeof *spool);

	if (spool == NULL || (spool->fd = file_of(result)) == -1) {
		mg_fail_errno(error, "could not keep the result");
		free(spool);
		return NULL;
	}
	spool->tenant = tenant_ref(tenant);
	spool->references = 1;
	spool->size = result->size;
	disk_settle(tenant->engine, tenant->account, &spool->claim, 0, on_disk);
	return spool;
}

struct spool *
spool_new(struct tenant *tenant, struct query_result *result, struct mg_error *error)
{
	int64_t limit = tenant->settings.max_temp_size;
	struct spool *spool;

	if (tenant->holds.spool_bytes > 0 &&
	    tenant->holds.spool_bytes + (int64_t)result->size > limit) {
		mg_fail(error, MG_STORAGE_LIMIT_EXCEEDED,
		    "results that wait to be read would exceed max_temp_size, which is %s; the "
		    "server's admin can raise it",
		    mg_size_format(limit).text);
		return NULL;
	}
	if ((spool = spool_of_backup(tenant, result, error)) != NULL)
		tenant->holds.spool_bytes += spool->counted = (int64_t)spool->size;
	return spool;
}

struct spool *
spool_ref(struct spool *spool)
{
	spool->references++;
	return spool;
}

void
spool_unref(void *arg)
{
	struct spool *spool = arg;

	if (spool == NULL || --spool->references > 0)
		return;
	if (spool->size <= MG_INLINE_MAX)
		close(spool->fd);
	else
		offload_close(spool->tenant->engine->files, spool->fd);
	spool->tenant->holds.spool_bytes -= spool->counted;
	disk_settle(spool->tenant->engine, spool->tenant->account, &spool->claim, 0, 0);
	tenant_unref(spool->tenant);
	free(spool);
}

int64_t
spool_deadline_ns(const struct query_spec *spec)
{
	return MAX(
	    spec->received_ns + spec->timeout_ms * MG_NS_PER_MS, mg_now_ns() + MIN_READING_NS);
}
