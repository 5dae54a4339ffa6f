/* supervisor/service/spool.h: a result that waits in a file for its reader. Until the last
 * reference goes, it counts against its tenant's disk budget and max_temp_size. */
#pragma once
#include "supervisor/engine/query/submit.h"

struct spool {
	struct tenant *tenant;
	int fd, references;
	uint64_t size;
	int64_t counted; /* against max_temp_size */
	struct mg_space_claim claim;
};

/* Takes over the result's file, or makes one of its bytes. */
struct spool *spool_new(struct tenant *, struct query_result *, struct mg_error *);
/* The same, but max_temp_size does not apply. */
struct spool *spool_of_backup(struct tenant *, struct query_result *, struct mg_error *);
struct spool *spool_ref(struct spool *);
/* Takes a struct spool, or NULL. */
void spool_unref(void *);
/* When a slow reader of this query's finished result is cut off. */
int64_t spool_deadline_ns(const struct query_spec *);
