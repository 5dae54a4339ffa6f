/* worker/run/transaction.h: transactions on the tenant's database, and the commit path.
 *
 * A commit that counts goes in this order:
 *   1. hold the turn, with the request's intent synced by mgd
 *   2. write the marker (the intent and the receipt to be) in the same transaction
 *   3. enter the fence; if poison came first, roll back
 *   4. COMMIT, with no sync, and give up the turn
 *   5. after the request's last statement, send the receipt with DONE: mgd keeps it until its sync
 *   6. otherwise wait for that sync, publish the receipt, and leave the fence
 * A worker that dies before 4 has committed nothing more. Inside the fence only the marker can
 * tell, so mgd reconciles. The commit hook vetoes any commit that comes another way. */
#pragma once
#include "protocol/text/lexer.h"
#include "worker/worker.h"

/* Opens a transaction of the worker's own, holding the turn, the intent and the write lock.
 * Tenant statements that run in it do not commit, and may not begin or end a transaction. */
bool transaction_begin(struct worker *);
/* Declares a write to the tenant's file in the open transaction, so that its commit counts.
 * statement_run() does this itself; call it before a write of Mudguard's own. */
bool transaction_write(struct worker *);
/* Commits. If anything was declared, it goes the way above, and is recorded at the statement index
 * last started. Then, unless final, it passes the turn on and fails if the job was stopped
 * meanwhile (worker->receipt shows whether the commit stands). After a final commit the op must
 * run no SQL, and return true. On failure, the op must return false. */
bool transaction_commit(struct worker *, bool final);
/* Rolls back whatever is open, and keeps the turn. It leaves the error alone. */
void transaction_rollback(struct worker *);

/* A transaction for a change that gets no receipt. It takes the turn with no intent, brings
 * Mudguard's tables up to date, lifts the limits, and never enters the fence. */
bool transaction_begin_unrecorded(struct worker *);
bool transaction_commit_unrecorded(struct worker *);

/* The rest is not for ops. */

/* Opens a transaction. One that is not locked takes the turn at its first write. */
bool transaction_open(struct worker *, enum transaction_owner, bool locked);
/* Forgets a transaction that SQLite no longer has. */
void transaction_forget(struct worker *);
/* Rolls back although the caller did not ask to. A session's own transaction is then aborted. */
void transaction_abort(struct worker *);
/* After any failed statement: notices if SQLite has rolled the transaction back. */
void transaction_notice_rollback(struct worker *);
/* Fails if the transaction is aborted, unless the statement that starts here is its ROLLBACK. */
bool transaction_allows(struct worker *, struct mg_lexer statement);
bool transaction_fail_aborted(struct worker *);
/* Leaves open only what may outlive the job, and says so in the reply. */
void transaction_end_job(struct worker *);
