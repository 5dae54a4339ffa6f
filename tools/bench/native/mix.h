/* tools/bench/native/mix.h: which tenant and key each query of a load goes to, and whether it
 * writes. Every server gets the same mix. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define TENANT_MARK "@@@@" /* stands for a tenant's number, with as many digits */

struct mix {
	size_t tenants;
	long keys;
	double writes; /* their share */
	double *shares; /* for each tenant, that of all up to it */
};

struct pick {
	size_t tenant;
	long key;
	bool writes;
};

/* From "TENANTS,SKEW,KEYS,WRITES". The tenant of rank n is chosen in proportion to n ** -SKEW. */
struct mix mix_parse(const char *);
struct pick mix_pick(const struct mix *);
/* Copies the text, with the pick in place of its marks. Returns its length. */
size_t mix_fill(char *out, size_t room, const char *text, struct pick);
