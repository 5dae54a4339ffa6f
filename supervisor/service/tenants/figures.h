/* supervisor/service/tenants/figures.h: a copy of what is shown of a tenant, for a thread to work
 * on. */
#pragma once
#include "supervisor/service/admin.h"

struct figures {
	struct mg_id id;
	char name[MG_NAME_SIZE];
	const char *state; /* a literal */
	int running, queued, sessions;
	struct usage usage;
	int64_t cpu_ns;
	int64_t weight, cpu_percent, memory_bytes, disk_bytes; /* its budgets; 100 is one core */
	int64_t max_request_bytes, expires_at_ms;
	int64_t size_bytes, wal_bytes; /* the first includes the second */
};

/* On the loop. The sizes are still 0, and disk_bytes lacks them. */
struct figures figures_copy(const struct tenant *);
/* Off the loop: fills in the sizes of a struct figures. */
void figures_measure(void *);
/* A job whose results are figures and, for an admin of all tenants, a report with any "origin". */
void admin_measure(struct admin_job *);
