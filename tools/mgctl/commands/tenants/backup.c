/* tenant backup. A file gets its name only when it is whole and synced. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/api/json.h"
#include "protocol/system/fault.h"
#include "protocol/system/file.h"
#include "tools/mgctl/commands/tenants/tenants.h"
#include "tools/mgctl/frame/bulk.h"
#include "tools/mgctl/frame/display.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/frame/terminal.h"

#define PARTIAL_PREFIX ".mgctl-partial-"
/* It lists the tenants that a run of --all has done, and is removed at the run's end. A run that
 * finds none starts afresh, so a nightly job never takes yesterday's files for its own. */
#define RUN_FILE ".mgctl-backup-run"

struct run {
	FILE *file;
	json_t *done; /* the ids that it lists */
};

static json_t *
download(
    struct target *target, const char *name, int fd, const char *label, struct mgc_outcome *outcome)
{
	return admin_try(target,
	    &(struct admin_call){ "GET", NULL, MGC_DOWNLOAD, fd, .label = label }, outcome,
	    "/admin/tenants/%s/backup", path_escape(name).text);
}

/* SQLite would apply such a file to the new database, and ruin it. */
static bool
has_side_file(const char *path, const char *suffix)
{
	char side[PATH_MAX + sizeof "-journal"];

	snprintf(side, sizeof side, "%s%s", path, suffix);
	return access(side, F_OK) == 0;
}

static bool
check_destination(const char *path, bool replace, struct mgc_outcome *outcome)
{
	struct stat status;
	bool exists = lstat(path, &status) == 0;

	if (exists && !S_ISREG(status.st_mode))
		admin_fail(outcome, "\"%s\" exists, and is not a regular file", path);
	else if (exists && !replace)
		admin_fail(outcome, "\"%s\" exists already; pass --force to replace it", path);
	else if (has_side_file(path, "-wal") || has_side_file(path, "-journal"))
		admin_fail(
		    outcome, "\"%s\" has a -wal or -journal file, so it may be in use", path);
	else
		return true;
	return false;
}

static bool
publish(int fd, const char *partial, const char *path, const char *directory)
{
	mg_fault("backup-before-rename");
	return fsync(fd) == 0 && rename(partial, path) == 0 && mg_folder_sync(directory);
}

/* Returns the file's size, or -1. */
static off_t
save(struct target *target, const char *name, const char *path, bool replace, const char *label,
    struct mgc_outcome *outcome)
{
	char copy[PATH_MAX], partial[PATH_MAX + sizeof PARTIAL_PREFIX "/XXXXXX"];
	const char *directory;
	json_auto_t *answer = NULL;
	MG_AUTO_FD fd = -1;

	if (!check_destination(path, replace, outcome))
		return -1;
	snprintf(copy, sizeof copy, "%s", path);
	directory = dirname(copy);
	snprintf(partial, sizeof partial, "%s/" PARTIAL_PREFIX "XXXXXX", directory);
	if ((fd = mkostemp(partial, O_CLOEXEC)) != -1)
		answer = download(target, name, fd, label, outcome);
	if (answer != NULL && publish(fd, partial, path, directory))
		return lseek(fd, 0, SEEK_END);
	if (fd == -1 || answer != NULL)
		admin_fail(outcome, "could not write \"%s\": %s", path, strerror(errno));
	if (fd != -1)
		unlink(partial);
	return -1;
}

static void
back_up_one(const struct call *call, struct target *target)
{
	const char *name = call->args[1], *path = call->args[2];
	struct mgc_outcome outcome;
	json_auto_t *answer = NULL;
	off_t size;

	interrupt_catch();
	if (strcmp(path, "-") == 0) {
		answer = download(target, name, STDOUT_FILENO, "Backing up", &outcome);
		if (answer == NULL)
			admin_report(target, &outcome, false);
	} else if ((size = save(target, name, path, call_has(call, "force"), "Backing up",
			&outcome)) == -1) {
		admin_report(target, &outcome, false);
	} else if (call_has(call, "json")) {
		answer = must(json_pack("{s:s, s:o, s:I}", "name", name, "file", mg_json_text(path),
		    "size_bytes", (json_int_t)size));
		show_json(answer);
	} else {
		print_line("Backed up tenant %s to %s (%s)", name, path, display_size(size).text);
	}
}

static enum bulk_result
backup_step(struct target *target, const json_t *item, void *arg, struct mgc_outcome *outcome)
{
	const char *name = member_text(item, "name"), *id = member_text(item, "id");
	const struct run *run = arg;
	char path[NAME_MAX];

	/* A name from the server must not become a path outside the folder. */
	if (!mg_tenant_name_valid(name)) {
		admin_fail(outcome, "that is not a tenant's name");
		return BULK_FAILED;
	}
	snprintf(path, sizeof path, "%s.sqlite", name);
	if (json_object_get(run->done, id) != NULL && access(path, F_OK) == 0)
		return BULK_SKIPPED;
	if (save(target, name, path, true, NULL, outcome) == -1)
		return BULK_FAILED;
	/* If this line is lost, the tenant is only backed up again. */
	fprintf(run->file, "%s\n", id);
	fflush(run->file);
	return BULK_DONE;
}

static void
remove_partial_files(void)
{
	glob_t found;

	if (glob(PARTIAL_PREFIX "*", GLOB_NOSORT, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		unlink(found.gl_pathv[i]);
	globfree(&found);
}

/* Makes the folder the current directory. */
static int
run_begin(struct run *run, const char *directory)
{
	char *line = NULL;
	size_t size = 0;

	umask(077);
	if ((mkdir(directory, 0700) == -1 && errno != EEXIST) || chdir(directory) == -1 ||
	    (run->file = fopen(RUN_FILE, "a+e")) == NULL)
		return report_error("could not write to \"%s\": %s", directory, strerror(errno));
	if (flock(fileno(run->file), LOCK_EX | LOCK_NB) == -1)
		return report_error("another backup is writing to \"%s\"", directory);
	while (getline(&line, &size, run->file) != -1)
		json_object_setn_new(run->done, line, strcspn(line, "\n"), json_true());
	free(line);
	if (json_object_size(run->done) > 0)
		report_note("resuming the unfinished backup in \"%s\"", directory);
	remove_partial_files();
	return EXIT_OK;
}

static void
back_up_all(const struct call *call, struct target *target, const char *directory)
{
	json_auto_t *tenants = target_request(target, "GET", NULL, "/admin/tenants");
	struct run run = { .done = must(json_object()) };

	if (tenants != NULL && (target->exit_code = run_begin(&run, directory)) == EXIT_OK &&
	    bulk_run(call, target,
		&(struct bulk){ "Backing up", "Backed up", tenants, backup_step, &run, false }))
		unlink(RUN_FILE);
	if (run.file != NULL)
		fclose(run.file);
	json_decref(run.done);
}

int
tenant_backup(const struct call *call)
{
	bool all = call_has(call, "all");
	struct target target;

	if (call->nargs != (all ? 2 : 3))
		return call_misuse(call, "give NAME and FILE, or --all and a folder");
	if (!all && strcmp(call->args[2], "-") == 0 && isatty(STDOUT_FILENO))
		return call_misuse(call, "a backup cannot be written to a terminal");
	if (!target_open(&target, call->args[0], NULL, TARGET_EXISTING))
		return target_close(&target);
	if (all)
		back_up_all(call, &target, call->args[1]);
	else
		back_up_one(call, &target);
	return target_close(&target);
}
