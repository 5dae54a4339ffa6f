/* worker/run/savepoints.h: a copy of SQLite's stack of savepoints, which it does not show. Without
 * one we could not know beforehand that a RELEASE is going to commit. */
#pragma once
#include "worker/worker.h"

struct savepoint;

/* Call it before SQLite is told, since it can fail; pop the savepoint again if SQLite then does. */
bool savepoints_push(struct worker *, const char *name);
/* The newest of that name that the running request may reach, or NULL with the error set. */
struct savepoint *savepoints_find(struct worker *, const char *name);
bool savepoints_release_commits(const struct worker *, const struct savepoint *);
/* Drops the ones that are newer than this, and with inclusive this one too. */
void savepoints_pop(struct worker *, const struct savepoint *, bool inclusive);
void savepoints_forget(struct worker *);

/* Inside a transaction that outlives the request: makes what runs between these two calls stand or
 * fall as one. Returns whether it stands; if it was to fall, the error is left alone. */
bool savepoints_nest(struct worker *);
bool savepoints_unnest(struct worker *, bool keep);
