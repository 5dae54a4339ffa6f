/* protocol/ipc/heap.h: how a worker gets more memory. It asks over its socket, in the middle of an
 * allocation and at any time. Other messages may be waiting there, so the answer comes in the page
 * of its block, with a futex. */
#pragma once
#include "protocol/api/error.h"
#include "shm/block.h"

/* What every worker may use without asking. */
#define MG_FIRST_HEAP_BYTES (INT64_C(768) << 10)
#define MG_HEAP_ANSWER_AT 2048

struct mg_want_heap {
	int64_t bytes; /* in all */
	uint32_t question; /* counts up; 0 if it only says what it has, and wants no answer */
};

struct mg_heap_answer {
	_Atomic uint32_t question; /* written last */
	int64_t bytes; /* what it may use now */
	char refusal[MG_MESSAGE_SIZE]; /* if that is less than it wanted */
};
_Static_assert(sizeof(struct mg_block) <= MG_HEAP_ANSWER_AT &&
	MG_HEAP_ANSWER_AT + sizeof(struct mg_heap_answer) <= 4096,
    "both lie in one page");

/* Only a worker's own block has one. */
static inline struct mg_heap_answer *
mg_heap_answer_in(struct mg_block *block)
{
	return (void *)((char *)block + MG_HEAP_ANSWER_AT);
}
