/* worker/process/sandbox.h: privileges, resource limits and Landlock. */
#pragma once
#include "protocol/ipc/message.h"

/* In the fork server: gives up what no worker needs, and reads what all of them do. */
bool sandbox_prepare(struct mg_error *);
/* In its child: moves into the tenant's directory, and shuts out the rest of the file system. */
bool sandbox_enter(const struct mg_open *, struct mg_error *);
/* In a worker, before its first job: a template may fork, and this may not. */
bool sandbox_end_forks(struct mg_error *);
/* Lowers a resource limit for good. Fails with errno set. */
bool sandbox_limit(int resource, uint64_t value);
