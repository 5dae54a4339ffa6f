#include "worker/process/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"

/* Newer than Debian 12's headers. */
#define ACCESS_TRUNCATE (UINT64_C(1) << 14)
#define ACCESS_OF_VERSION_1 (LANDLOCK_ACCESS_FS_REFER - 1)
#define ACCESS_TO_FILES \
	(LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE | \
	    LANDLOCK_ACCESS_FS_READ_DIR | LANDLOCK_ACCESS_FS_MAKE_REG | \
	    LANDLOCK_ACCESS_FS_REMOVE_FILE)

/* What the heap may hold beside twice max_memory: encoders' buffers, and a commit's needs. */
#define DATA_ALLOWANCE (UINT64_C(256) << 20)

/* What this kernel's Landlock can refuse; 0 if it has none. */
static uint64_t handled_access;

bool
sandbox_limit(int resource, uint64_t value)
{
	/* EPERM: the limit is lower than that already. */
	return setrlimit(resource, &(struct rlimit){ value, value }) == 0 || errno == EPERM;
}

static bool
drop_privileges(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	    syscall(SYS_capset, &header, none) == 0;
}

bool
sandbox_prepare(struct mg_error *error)
{
	long version =
	    syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

	if (version == -1 && errno != ENOSYS && errno != EOPNOTSUPP)
		return mg_fail_errno(error, "could not ask the kernel about Landlock");
	handled_access = (version >= 1 ? ACCESS_OF_VERSION_1 : 0) |
	    (version >= 2 ? LANDLOCK_ACCESS_FS_REFER : 0) | (version >= 3 ? ACCESS_TRUNCATE : 0);
	/* localtime_r() reads the zone only once, so workers need no access to its file. */
	tzset();
	return (drop_privileges() && sandbox_limit(RLIMIT_CORE, 0)) ||
	    mg_fail_errno(error, "could not give up privileges");
}

static bool
allow_directory(int ruleset, int directory)
{
	struct landlock_path_beneath_attr rule = { ACCESS_TO_FILES & handled_access, directory };

	return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

static bool
confine(int directory)
{
	struct landlock_ruleset_attr handled = { .handled_access_fs = handled_access };
	int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
	int faults = mg_fault_directory();

	return ruleset != -1 && allow_directory(ruleset, directory) &&
	    (faults == -1 || allow_directory(ruleset, faults)) &&
	    syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 && close(ruleset) == 0;
}

static bool
limit_memory(const struct mg_open *settings)
{
#ifdef __SANITIZE_ADDRESS__ /* its shadow memory counts as data */
	(void)settings;
	return true;
#else
	uint64_t memory = (uint64_t)settings->max_memory;

	return memory >= UINT64_MAX / 4 || sandbox_limit(RLIMIT_DATA, 2 * memory + DATA_ALLOWANCE);
#endif
}

/* A worker that fails here exits with its first job, so descriptors need no tidying. */
bool
sandbox_enter(const struct mg_open *settings, struct mg_error *error)
{
	int directory = open(settings->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (directory == -1 || fchdir(directory) == -1)
		return errno == ENOENT
		    ? mg_fail(error, MG_QUERY_FAILED, MG_DATABASE_LOST)
		    : mg_fail_errno(error, "could not enter directory \"%s\"", settings->directory);
	return (limit_memory(settings) && (handled_access == 0 || confine(directory)) &&
		   close(directory) == 0) ||
	    mg_fail_errno(error, "the worker could not enter its sandbox");
}

bool
sandbox_end_forks(struct mg_error *error)
{
	if (mg_fault("sandbox"))
		errno = EPERM;
	else if (sandbox_limit(RLIMIT_NPROC, 0))
		return true;
	return mg_fail_errno(error, "the worker could not enter its sandbox");
}
