#include "supervisor/base/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

/* The numbers at the start of a file. One that is missing, "max" or -1 is no limit, and gives 0. */
static void
read_numbers(const char *folder, const char *name, int64_t *out, int count)
{
	char path[2 * PATH_MAX], text[64] = "", *at = text;
	FILE *file;

	snprintf(path, sizeof path, "%s/%s", folder, name);
	if ((file = fopen(path, "re")) != NULL) {
		if (fgets(text, sizeof text, file) == NULL)
			text[0] = '\0';
		fclose(file);
	}
	for (int i = 0; i < count; i++) {
		int64_t value = strtoll(at, &at, 10);

		out[i] = MAX(value, 0);
	}
}

static void
apply_cgroup(struct machine *machine, const char *folder, bool v2)
{
	int64_t cpu[2], memory[2] = { 0 }; /* quota and period; the hard limit and the throttle */
	int64_t processes;

	read_numbers(folder, "pids.max", &processes, 1);
	if (processes > 0)
		machine->processes = MIN(machine->processes, processes);
	if (v2) {
		read_numbers(folder, "cpu.max", cpu, 2);
		read_numbers(folder, "memory.max", &memory[0], 1);
		read_numbers(folder, "memory.high", &memory[1], 1);
	} else {
		read_numbers(folder, "cpu.cfs_quota_us", &cpu[0], 1);
		read_numbers(folder, "cpu.cfs_period_us", &cpu[1], 1);
		read_numbers(folder, "memory.limit_in_bytes", &memory[0], 1);
	}
	if (cpu[0] > 0 && cpu[1] > 0)
		machine->cores = MIN(machine->cores, howmany(cpu[0], cpu[1]));
	for (int i = 0; i < 2; i++)
		if (memory[i] > 0)
			machine->memory_bytes = MIN(machine->memory_bytes, memory[i]);
}

/* A mount shows a hierarchy from "root" down. Inside a container that is often mgd's own cgroup. */
static void
apply_hierarchy(
    struct machine *machine, const char *mount, const char *root, const char *cgroup, bool v2)
{
	size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root), top = strlen(mount);
	char folder[PATH_MAX], *slash;

	if (strncmp(cgroup, root, hidden) != 0 || (cgroup[hidden] != '/' && cgroup[hidden] != '\0'))
		return;
	if (snprintf(folder, sizeof folder, "%s%s", mount, cgroup + hidden) >= (int)sizeof folder)
		return;
	apply_cgroup(machine, folder, v2);
	while ((slash = strrchr(folder + top, '/')) != NULL) {
		*slash = '\0';
		apply_cgroup(machine, folder, v2);
	}
}

/* Version 2 has no controllers in its name. A version 1 mount has them among its options. */
static void
apply_mounts(struct machine *machine, const char *controllers, const char *cgroup)
{
	FILE *mounts = fopen("/proc/self/mountinfo", "re");
	char *line = NULL, root[1024], mount[1024], type[16], options[256], wanted[256];
	bool v2 = *controllers == '\0';
	size_t room = 0;

	if (mounts == NULL)
		return;
	snprintf(wanted, sizeof wanted, ",%s,", controllers);
	while (getline(&line, &room, mounts) != -1) {
		const char *rest = strstr(line, " - ");
		char listed[sizeof options + 2];

		if (rest == NULL || sscanf(line, "%*s %*s %*s %1023s %1023s", root, mount) != 2 ||
		    sscanf(rest, " - %15s %*s %255s", type, options) != 2)
			continue;
		snprintf(listed, sizeof listed, ",%s,", options);
		if (v2 ? strcmp(type, "cgroup2") == 0
		       : strcmp(type, "cgroup") == 0 && strstr(listed, wanted) != NULL)
			apply_hierarchy(machine, mount, root, cgroup, v2);
	}
	free(line);
	fclose(mounts);
}

static int64_t
resource_limit(int resource)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	getrlimit(resource, &limit);
	return (int64_t)MIN(limit.rlim_cur, (rlim_t)INT64_MAX);
}

struct machine
machine_measure(void)
{
	struct machine machine = { sysconf(_SC_NPROCESSORS_ONLN),
		(int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
		resource_limit(RLIMIT_NPROC), resource_limit(RLIMIT_NOFILE) };
	FILE *cgroups = fopen("/proc/self/cgroup", "re");
	char *line = NULL;
	cpu_set_t allowed;
	size_t room = 0;

	if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
		machine.cores = CPU_COUNT(&allowed);
	if (cgroups == NULL)
		return machine;
	while (getline(&line, &room, cgroups) != -1) { /* number:controllers:path */
		char *rest = line;
		const char *controllers;

		strsep(&rest, ":");
		controllers = strsep(&rest, ":");
		if (rest != NULL)
			apply_mounts(&machine, controllers, strsep(&rest, "\n"));
	}
	free(line);
	fclose(cgroups);
	return machine;
}
