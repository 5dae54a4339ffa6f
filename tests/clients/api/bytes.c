/* Long results, streams and files. */
#include <poll.h>
#include <sys/mman.h>

#include "tests/clients/api/api.h"

struct watch {
	struct mgc_db *db;
	char id[MGC_ID_SIZE];
	int64_t stall_ms;
};

/* Acts once the server has finished, when only the client is left to stop. */
static bool
once_completed(void *arg)
{
	struct watch *watch = arg;
	struct mgc_outcome status;

	if (!mgc_status(watch->db, watch->id, &status) || !status.receipt.terminal)
		return false;
	if (watch->stall_ms == 0)
		return true;
	poll(NULL, 0, watch->stall_ms > 0 ? (int)watch->stall_ms : 0);
	watch->stall_ms = -1;
	return false;
}

void
test_conversion(struct mgc_db *db)
{
	struct watch watch = { .db = db };
	int commits;
	struct mgc_request request = { SQL("INSERT INTO t VALUES (1);" ROWS(20000)),
		.query_id = watch.id, .interrupted = once_completed, .arg = &watch };
	const struct mgc_result *result =
	    expect(MGC_OK, db, REQUEST(SQL("CREATE TABLE t (n);" ROWS(20000))));

	CHECK(result->tables->row_count == 20000);
	CHECK_TEXT(result->tables->values[2 * 20000 - 1].bytes, "row 20000");
	mgc_id_new(watch.id);
	result = expect(MGC_CANCELLED, db, &request);
	CHECK_TEXT(result->outcome.code, "QUERY_CANCELLED_AFTER_COMMIT");
	CHECK_TEXT(result->outcome.receipt.status, "committed");
	CHECK(result->tables == NULL);
	mgc_id_new(watch.id);
	request.timeout_ms = watch.stall_ms = 1000;
	commits =
	    1 + (expect(MGC_TIMEOUT, db, &request)->outcome.receipt.committed == MGC_COMMITTED_YES);
	CHECK(scalar(db, "SELECT count(*) FROM t") == commits);
}

static size_t
drain(int fd)
{
	char bytes[1 << 16];
	size_t total = 0;

	for (ssize_t length; (length = read(fd, bytes, sizeof bytes)) > 0;)
		total += (size_t)length;
	close(fd);
	return total;
}

void
test_streams(struct mgc_db *db)
{
	struct mgc_request request = { SQL(ROWS(50000)), .format = MGC_ARROW_STREAM };
	size_t whole = expect(MGC_OK, db, &request)->body_length;
	struct mgc_query *query = mgc_query_new(db, &request);
	char first;
	int fd;

	/* Where batches end depends on the clock, and each has a header. */
	CHECK(whole > 1000000 && labs((long)(drain(mgc_query_stream(query)) - whole)) < 50000);
	CHECK_KIND(&mgc_query_wait(query, 0)->outcome, MGC_OK);
	mgc_query_free(query);

	/* The reader leaves; then one never reads; then the stream fails half way. */
	request.statement.sql = ROWS(-1);
	fd = mgc_query_stream(query = mgc_query_new(db, &request));
	CHECK(read(fd, &first, 1) == 1 && close(fd) == 0);
	CHECK_KIND(&mgc_query_wait(query, -1)->outcome, MGC_CANCELLED);
	mgc_query_free(query);

	request.statement.sql = "SELECT zeroblob(1000) FROM (" ROWS(-1) ")";
	request.timeout_ms = 100;
	fd = mgc_query_stream(query = mgc_query_new(db, &request));
	CHECK_KIND(&mgc_query_wait(query, -1)->outcome, MGC_TIMEOUT);
	drain(fd);
	mgc_query_free(query);

	request =
	    (struct mgc_request){ SQL(ROWS(-1)), .format = MGC_ARROW_STREAM, .max_rows = 100000 };
	drain(mgc_query_stream(query = mgc_query_new(db, &request)));
	CHECK_KIND(&mgc_query_wait(query, 0)->outcome, MGC_RESULT_LIMIT);
	mgc_query_free(query);
}

static bool
note_progress(void *arg, int64_t bytes, int64_t total)
{
	int64_t *seen = arg;

	seen[0] = bytes;
	seen[1] = total;
	return true;
}

void
test_transfers(struct mgc_db *db)
{
	int file = memfd_create("backup", 0), ends[2];
	int64_t seen[2] = { 0 }, size;
	struct mgc_call call = { .path = "/admin/tenants/default/backup",
		.transfer = MGC_DOWNLOAD,
		.fd = file,
		.progress = note_progress,
		.arg = seen };
	struct mgc_outcome outcome;
	struct mgc_reply reply;
	struct mgc_db *copy;

	expect(MGC_OK, db, REQUEST(SQL("CREATE TABLE t AS " ROWS(20000))));
	mgc_call(db, &call, &reply, &outcome);
	CHECK_KIND(&outcome, MGC_OK);
	size = lseek(file, 0, SEEK_CUR);
	CHECK(size > 200000 && seen[0] == size && seen[1] == size && reply.body_length == 0);
	CHECK(strtoll(mgc_reply_header(&reply, "content-length"), NULL, 10) == size);
	mgc_reply_free(&reply);

	/* SIGPIPE would end this program. */
	CHECK(pipe(ends) == 0 && close(ends[0]) == 0);
	call.fd = ends[1];
	CHECK(!mgc_call(db, &call, NULL, &outcome) && outcome.kind == MGC_SYSTEM);

	seen[0] = lseek(file, 0, SEEK_SET);
	call.method = "POST";
	call.path = "/admin/tenants/copy/import";
	call.transfer = MGC_UPLOAD;
	call.fd = file;
	mgc_call(db, &call, NULL, &outcome);
	CHECK_KIND(&outcome, MGC_OK);
	copy = mgc_tenant(db, "copy", &outcome);
	CHECK(seen[0] == size && scalar(copy, "SELECT count(*) FROM t") == 20000);
	mgc_free(copy);
}
