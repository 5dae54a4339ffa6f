/* supervisor/engine/budget/memory.h: keeps the sum of all memory within max_total_memory. Whatever
 * takes memory for a tenant has a hold, and says how it can be made to give that back. While there
 * is room anyone may grow. Then whoever holds the most for its weight is refused, and is made to
 * shrink for the others. docs/budgets.md has the rules.
 * Ownership: a hold is part of what it counts, and keeps a reference to its account. */
#pragma once
#include "supervisor/engine/budget/account.h"
#include "supervisor/engine/engine.h"

struct hold;

/* Gives the memory back, or calls hold_leave() if that takes time; or does nothing if it cannot.
 * Whoever loses by it gets the error. With NULL, nobody may lose anything. */
typedef void hold_shrink_fn(struct hold *, const struct mg_error *why);
/* The error is NULL if the hold has grown. */
typedef void hold_answer_fn(struct hold *, const struct mg_error *);

struct hold {
	/* For anyone to read. */
	struct account *account; /* NULL unless it is open */
	int64_t bytes;

	/* memory.c's own. */
	struct memory *memory;
	hold_shrink_fn *shrink;
	hold_answer_fn *answer; /* set while it waits */
	int64_t wanted;
	bool leaving;
	uint64_t asked_in; /* the last search in which it was asked to shrink */
	LIST_ENTRY(hold) link;
	TAILQ_ENTRY(hold) waiting_link;
};

enum hold_verdict {
	HOLD_GRANTED,
	HOLD_REFUSED,
	HOLD_WAITING
};

struct memory *memory_new(struct engine *);
/* Templates may hold as much as is still free. Beyond that, the least recently used ones end. */
void memory_check_templates(struct memory *);
/* Whether a template or a spare may start. Those only save time, and must not take what a burst of
 * queries needs. */
bool memory_is_ample(const struct memory *);

/* It begins empty. shrink may be NULL. */
void hold_open(struct hold *, struct engine *, struct account *, hold_shrink_fn *);
/* One that is all zero, or closed, is ignored. */
void hold_close(struct hold *);
void hold_move(struct hold *, struct account *);
/* For giving back, and for what is small or already there. It ends any wait, without an answer. */
void hold_set(struct hold *, int64_t bytes);
/* Asks for it to be this large. The wait for others to shrink is answered from the loop; with no
 * function for that, it does not wait. */
enum hold_verdict hold_ask(struct hold *, int64_t bytes, hold_answer_fn *, struct mg_error *);
/* It will soon be closed, so nobody else need shrink in its place. It ends any wait, too. */
void hold_leave(struct hold *);
/* It has not been closed after all, and may be asked to shrink again. */
void hold_stay(struct hold *);
