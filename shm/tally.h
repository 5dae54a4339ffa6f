/* shm/tally.h: what a worker's job has cost so far, statement by statement. It lies in the page of
 * the worker's block, so mgd can read it even of a job that is stopped or killed. It holds no SQL.
 * Ownership: mgd clears it before each job; then only the worker writes it. The figures are that
 * worker's claims, and reach only its own tenant's insights and usage. */
#pragma once
#include "shm/block.h"

#define MG_TALLY_OFFSET 512
#define MG_TALLY_COSTS 32
#define MG_TALLY_KNOWN 256

/* The runs of one statement. */
struct mg_cost {
	uint64_t fingerprint;
	uint64_t calls, errors;
	uint64_t ns, max_ns; /* of the calls that have ended */
	uint64_t rows, rows_read, rows_written;
};

/* The low bits of an entry of "known". The rest are those of the fingerprint. */
enum {
	MG_KNOWN_MAY_PLAN = 1 << 0, /* mgd wants its plan, if "plans" allows */
	MG_KNOWN_MUST_PLAN = 1 << 1, /* it has cost so much that a plan is cheap beside it */
	MG_KNOWN_FLAGS = MG_KNOWN_MAY_PLAN | MG_KNOWN_MUST_PLAN,
};

struct mg_tally {
	uint64_t rows_read, rows_written; /* by all of the job's statements */
	int64_t began_ns; /* of the statement that is running, or 0 if none is */
	uint32_t current; /* that statement's place in costs */
	uint32_t used; /* of costs */
	uint32_t plans; /* how many the worker may still make of its own accord */
	uint32_t by_statement; /* 0: mgd wants only the two sums at the top */
	_Atomic uint32_t
	    finished; /* by a kept worker, which may by now be at work on another job */
	struct mg_cost costs[MG_TALLY_COSTS];

	/* These outlast the job, so that they need not cross from core to core with each one. */
	_Alignas(64) uint64_t edition; /* of mgd's list; the worker makes it 0 if it changes them */
	uint32_t nknown;
	uint32_t known[MG_TALLY_KNOWN]; /* the statements whose text mgd has */
};
_Static_assert(
    sizeof(struct mg_block) <= MG_TALLY_OFFSET && MG_TALLY_OFFSET + sizeof(struct mg_tally) <= 4096,
    "a block and its tally are one page");

/* Only a worker's block has one. */
static inline struct mg_tally *
mg_tally_of(struct mg_block *block)
{
	return (struct mg_tally *)((char *)block + MG_TALLY_OFFSET);
}

static inline const struct mg_block *
mg_block_of(const struct mg_tally *tally)
{
	return (const struct mg_block *)((const char *)tally - MG_TALLY_OFFSET);
}

static inline uint32_t
mg_known_tag(uint64_t fingerprint)
{
	return (uint32_t)(fingerprint ^ fingerprint >> 32) & ~(uint32_t)MG_KNOWN_FLAGS;
}
