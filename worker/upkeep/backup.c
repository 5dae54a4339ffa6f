/* A backup copies pages, so it keeps what VACUUM INTO may change: rowids, and the page size. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system/fault.h"
#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/upkeep/upkeep.h"

#define PAGES_PER_CHECK 128
#define FORMAT_VERSIONS_OFFSET 18 /* in a database's header: 1 and 1, or in WAL mode 2 and 2 */

static bool
copy_pages(struct worker *worker, sqlite3 *copy)
{
	int result = sqlite3_exec(
	    copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", NULL, NULL, NULL);
	sqlite3_backup *backup;
	int64_t page_size;

	if (result != SQLITE_OK)
		return sql_fail(worker, copy, result);
	if (!sql_integer(worker, "PRAGMA main.page_size", &page_size))
		return false;
	if ((backup = sqlite3_backup_init(copy, "main", worker->db, "main")) == NULL)
		return sql_fail(worker, copy, sqlite3_errcode(copy));
	mg_fault("backup-in-copy");
	while (job_check(worker) &&
	    (result = sqlite3_backup_step(backup, PAGES_PER_CHECK)) == SQLITE_OK)
		worker->block->progress.bytes += PAGES_PER_CHECK * (uint64_t)page_size;
	sqlite3_backup_finish(backup);
	return job_check(worker) && (result == SQLITE_DONE || sql_fail(worker, copy, result));
}

/* A statement that is left on a row pins one snapshot. Without it, every commit of another
 * process would start the copy again. */
static bool
copy_snapshot(struct worker *worker, sqlite3 *copy)
{
	MG_AUTO_STATEMENT *pin = sql_prepare(worker, "SELECT count(*) FROM main.sqlite_schema");

	return pin != NULL && sql_step(worker, pin) == SQL_ROW && copy_pages(worker, copy);
}

bool
upkeep_backup(struct worker *worker, const struct mg_upkeep *upkeep)
{
	char name[] = "backup-XXXXXX";
	int fd = mkostemp(name, O_CLOEXEC), result;
	struct stat status;
	sqlite3 *copy;
	bool ok;

	(void)upkeep;
	if (fd == -1)
		return mg_fail_errno(&worker->error, "could not make a file for the backup");
	result = sqlite3_open_v2(name, &copy, SQLITE_OPEN_READWRITE, NULL);
	unlink(name);
	ok = result == SQLITE_OK ? copy_snapshot(worker, copy) : sql_fail(worker, copy, result);
	sqlite3_close(copy);
	/* Out of WAL mode, it can be read from read-only media, and reading it leaves no files. */
	if (ok && (pwrite(fd, "\1\1", 2, FORMAT_VERSIONS_OFFSET) != 2 || fstat(fd, &status) == -1))
		ok = mg_fail_errno(&worker->error, "could not write the backup");
	else if (ok)
		job_return_file(worker, fd, (uint64_t)status.st_size);
	if (!ok)
		close(fd);
	return ok;
}
