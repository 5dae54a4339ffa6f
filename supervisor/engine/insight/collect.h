/* supervisor/engine/insight/collect.h: takes what workers say of their statements, in their tallies
 * and notes, into their tenant's insights and usage. */
#pragma once
#include "supervisor/engine/query/query.h"

/* The query has just been given a worker's block; and it is about to lose it, if it has one. */
void collect_begin(struct query *, struct mg_tally *);
void collect_end(struct query *);
/* Returns false if the note is malformed. */
bool collect_note(struct worker *, struct mg_message *, struct mg_parcel *);
/* Its worker has waited so long for the write turn. */
void collect_turn_wait(struct query *, int64_t ns);
/* Adds the rows so far to its tenant's usage. It need not have a worker. */
void collect_rows(struct query *);

/* The fingerprint of the statement that it runs, or ran last; 0 if there is none. */
uint64_t collect_statement(const struct query *);
/* Calls back with what each statement that is running has cost in its job so far. */
void collect_each_running(
    const struct tenant *, void (*see)(void *arg, const struct mg_cost *), void *arg);
