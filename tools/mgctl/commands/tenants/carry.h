/* tools/mgctl/commands/tenants/carry.h: taking a tenant's history along in a move. No failure here
 * stops the move: it is reported, and the tenant's history then starts on the new node. */
#pragma once
#include "tools/mgctl/commands/tenants/tenants.h"

/* Set the first three members. */
struct carry {
	struct target *from, *to;
	char id[33]; /* the tenant's */
	json_t *sent; /* each file's size, by name; NULL before the first call */
	char oldest[64]; /* the new node has no room for the files before this one */
	bool over;
};

/* Sends the files that are new, or have grown, since the last call. */
void carry_files(struct carry *);
/* The same, and has the new node take them in. Call it once the tenant runs there. */
void carry_finish(struct carry *);
/* Has the new node remove what it has not taken in. */
void carry_free(struct carry *);
