/* worker/db/authorizer.h: what no tenant's SQL may do, whoever sends it, and what planning shows of
 * a statement. Roles are no concern of the authorizer, which also sees the statements that FTS and
 * R*Tree run for themselves: a role is checked against the facts, each time a statement is run. */
#pragma once
#include "worker/worker.h"

/* Returns SQLite's result code. */
int authorizer_install(struct worker *);
/* Has each statement planned again before it next starts. One that is running goes on. */
void authorizer_ask_again(struct worker *);
/* Plans SQL from sqlite3_mprintf() and runs nothing, with `note` in the authorizer's place. Frees
 * the SQL. */
bool authorizer_overhear(struct worker *, char *sql,
    int (*note)(void *arg, int action, const char *, const char *, const char *, const char *),
    void *arg);
/* The reserved prefix of a name, which need not end after that length; or NULL if it has none. */
const char *authorizer_prefix(const char *name, size_t length);
