/* tools/mgctl/commands/tenants/copy.h: copying a tenant's receipts and database from one node to
 * another, by way of $TMPDIR. */
#pragma once
#include "tools/mgctl/commands/tenants/tenants.h"

/* Copies the receipts that came after *stamp (0 for all), and moves it on. Those that the new node
 * has already stay as they are. */
bool copy_receipts(
    struct target *from, struct target *to, const char *name, int64_t *stamp, struct mgc_outcome *);
/* Sends a backup to that path on the new node, and returns its answer. */
json_t *copy_database(struct target *from, struct target *to, const char *name, const char *path,
    struct mgc_outcome *);
