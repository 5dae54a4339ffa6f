/* .read and .dump: SQL from and to a file. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "tools/mgctl/frame/outcome.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/terminal.h"
#include "tools/mgctl/shell/state.h"
#include "tools/mgctl/sql/export.h"
#include "tools/mgctl/sql/load.h"

static bool
read_statements(struct shell *shell, struct reader *reader)
{
	struct statement statement;
	enum read_result got;

	while ((got = reader_next(reader, &statement)) == READ_STATEMENT)
		if (!shell_statement(shell,
			&(struct script){ reader->name, statement.text, statement.length,
			    &(struct mark){ 0, statement.position }, 1 }))
			return false;
	return got == READ_END;
}

/* An export turns foreign keys off and brings its own transaction, so it gets its own session. */
static bool
read_export(struct shell *shell, struct reader *reader)
{
	struct runner *runner = shell->runner;
	struct mgc_db *session = runner->db;

	if (shell_in_transaction(shell) || shell->awaiting_rollback) {
		report_note(
		    "%s is an export of a database; end the open transaction first", reader->name);
		return false;
	}
	runner->db = shell->server;
	load_run(runner, reader);
	runner->db = session;
	return runner->result->outcome.kind == MGC_OK;
}

bool
dot_read(struct shell *shell, const char *arguments)
{
	MG_AUTO_BUFFER path = { 0 };
	struct reader reader;
	bool ok;

	if (!dot_word(&arguments, &path) || *arguments != '\0') {
		report_note(".read takes one file; quote a name that has spaces");
		return false;
	}
	ok = reader_open(&reader, path.data) && reader_fill(&reader, LOAD_PIECE_BYTES) &&
	    reader_check_start(&reader);
	if (ok)
		ok = export_kind(reader_held(&reader), reader.ended) != EXPORT_NONE
		    ? read_export(shell, &reader)
		    : read_statements(shell, &reader);
	reader_close(&reader);
	return ok;
}

static bool
on_bytes(void *progress, int64_t bytes, int64_t total)
{
	(void)total;
	progress_update(progress, bytes);
	return !interrupt_requested();
}

/* With -1 it is shown, escaped. */
static bool
dump_to(struct shell *shell, int fd)
{
	struct progress progress = progress_start("Dumping", NULL, 0);
	struct mgc_outcome outcome;
	struct mgc_reply reply;
	bool ok = mgc_call(shell->server,
	    &(struct mgc_call){ .path = "/dump",
		.transfer = fd != -1 ? MGC_DOWNLOAD : MGC_NO_TRANSFER,
		.fd = fd,
		.progress = on_bytes,
		.arg = &progress },
	    &reply, &outcome);

	progress_clear();
	if (!ok)
		outcome_report(&outcome);
	else if (fd == -1)
		print_sql(reply.body);
	mgc_reply_free(&reply);
	return ok;
}

static bool
dump_to_file(struct shell *shell, const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	bool dumped = fd != -1 && dump_to(shell, fd), ok = dumped && fsync(fd) == 0;

	if (!ok && (fd == -1 || dumped))
		report_note("could not write %s: %s", path, strerror(errno));
	if (fd == -1)
		return false;
	close(fd);
	if (!ok)
		unlink(path);
	return ok;
}

bool
dot_dump(struct shell *shell, const char *arguments)
{
	const char *rest = arguments + (*arguments == '>');
	MG_AUTO_BUFFER path = { 0 };

	if (*arguments != '\0' && (rest == arguments || !dot_word(&rest, &path) || *rest != '\0')) {
		report_note(".dump writes the whole database; for a file, type .dump > FILE");
		return false;
	}
	if (shell_in_transaction(shell))
		report_note("the dump does not have the changes of the open transaction");
	if (*arguments != '\0')
		return dump_to_file(shell, path.data);
	return print_flush() && dump_to(shell, isatty(STDOUT_FILENO) ? -1 : STDOUT_FILENO);
}
