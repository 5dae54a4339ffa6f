/* The state word, the kill, crashes and reconciliation, for Spin.
 *
 * Two requests write to one tenant: a script of two commits, and a single write. They share one
 * marker slot, and the second gets the first one's blocks if those are free. Meanwhile mgd cancels
 * one of them, even before it arrives, mgctl kills the first, and FAULTS things go wrong, each at
 * any point. A request may arrive after any number of restarts.
 *
 * It checks that:
 *   - whoever is told how many commits a request made is told the truth, and it stays true;
 *   - a kill reaches no query but its own;
 *   - every request gets an answer, and the turn and the marker slot come back.
 *
 * Each atomic step makes at most one access that another process can race with. Names follow the
 * C code. Left out: sessions, replays, deadlines (a cancel like any other), a worker that lies, and
 * a disk that keeps failing. group.pml has reads, failed syncs and covers, and ids.pml the passing of
 * time. Defining WITHOUT_X takes one safeguard away. */

#ifndef FAULTS
#define FAULTS 2
#endif

#define SCRIPT 0
#define SINGLE 1
#define RECONCILER 2
#define NOBODY 3
#define STATEMENTS(q) (2 - q)
#define UNTOLD 3

/* ---- shm/block.c ---- */

#define CLOSED 0
#define QUEUED 1
#define EXECUTING 2
#define FENCED 3

/* The word, and the receipt's count of commits. A query's number is its generation. */
typedef Block { unsigned generation : 1; unsigned phase : 2; bool poison; unsigned commits : 2 };
Block block[4]; /* two in the lobby, and two for workers */
#define LOBBY 0
#define POOL 2

#ifdef WITHOUT_GENERATION
#define OPEN(b, q) (block[b].phase != CLOSED)
#else
#define OPEN(b, q) (block[b].phase != CLOSED && block[b].generation == q)
#endif
#define STOPPED(b) (block[b].poison && block[b].phase != FENCED)
#define MAY_GO_ON(b, q) (OPEN(b, q) && !STOPPED(b))

inline block_open(b, q, first_phase, receipt) {
	block[b].generation = q; block[b].phase = first_phase;
	block[b].poison = false; block[b].commits = receipt
}

inline block_close(b) {
	block[b].generation = 0; block[b].phase = CLOSED;
	block[b].poison = false; block[b].commits = 0
}

/* ---- The tenant's database ----
 * A version is one byte: the commits of each request, and whose marker is in the slot. The marker
 * is written in its request's transaction, so its count is that request's. */

#define COMMITS(db, q) ((db >> 2 * q) & 3)
#define MARKED(db, q) (db >> 4 == q + 1)
#define WITH_COMMIT(db, q) (((db & 15) + (1 << 2 * q)) | (q + 1) << 4)

byte visible; /* what the WAL index shows */
byte written; /* what the WAL holds, and so what a recovery would show */
byte durable; /* what a power cut cannot take */

/* ---- The receipt file: how much of each request it has ---- */

#define INTENT 1
#define OUTCOME 2
#define PRE_CANCEL 3
byte appended[2], synced[2];

/* ---- mgd ---- */

mtype = { NEW, STARTING, RUNNING, AWAITING_TURN, SYNCING, SETTLING, ENDED };
mtype stage[2] = NEW;
byte slot[2], block_of[2], receipt[2];
byte index[2]; /* the block that mgctl finds for a query; 0 for none */
byte holder = NOBODY, marker_slot = NOBODY;
bool may_cancel = true, crashed;
bool awaits_sync[2]; /* in the middle of a script */

/* ---- Workers ---- */

mtype = { ABSENT, BEGIN, ASK, WAIT, FENCE, WRITE, SYNC, SHOW, GIVE_UP, PUBLISH, LEAVE, FINISH,
	READ, IDLE, EXITED };
mtype = { WANT_TURN, RELEASE, DONE, IN_DOUBT };
mtype step[3] = ABSENT;
chan socket[2] = [2] of { mtype };
byte worker_block[2], markers_read;
bool granted[2], dismissed[2];
#define ALIVE(w) (step[w] != ABSENT && step[w] != EXITED)

byte told[2] = UNTOLD;
byte faults = FAULTS;

inline tell(q, count) {
	assert(told[q] == UNTOLD || told[q] == count);
	told[q] = count
}

#define HONEST(q) (told[q] == UNTOLD || told[q] == COMMITS(visible, q))

active proctype observer() {
	bool answers_hold;
	atomic { !(HONEST(SCRIPT) && HONEST(SINGLE)) -> assert(answers_hold) }
}

/* A worker exits once it finds its socket closed. */
inline send(message, next) {
	if
	:: dismissed[q] -> step[q] = EXITED
	:: else -> socket[q]!message; step[q] = next
	fi
}

inline block_move(to, next) {
	if
	:: MAY_GO_ON(worker_block[q], q) ->
		block[worker_block[q]].phase = to;
		step[q] = (block[worker_block[q]].poison -> FINISH : next)
	:: else -> step[q] = FINISH
	fi
}

/* worker/run/commit.c and worker/job.c */
proctype worker(byte q) {
	do
	:: d_step { step[q] == BEGIN -> block_move(EXECUTING, ASK) }
	:: d_step { step[q] == ASK -> send(WANT_TURN, WAIT) }
	:: d_step { step[q] == WAIT && granted[q] -> granted[q] = false; step[q] = FENCE }
	:: d_step { step[q] == WAIT && !MAY_GO_ON(worker_block[q], q) -> step[q] = FINISH }
	:: d_step { step[q] == FENCE -> block_move(FENCED, WRITE) }
	:: d_step { step[q] == WRITE -> written = WITH_COMMIT(visible, q); step[q] = SHOW }
	:: d_step { step[q] == SHOW && faults > 0 -> faults--; send(IN_DOUBT, IDLE) }
	:: d_step { step[q] == SHOW ->
		visible = written;
		step[q] = (COMMITS(visible, q) == STATEMENTS(q) -> FINISH : GIVE_UP) }
	/* RELEASE, and then WANT_DURABLE. */
	:: d_step { step[q] == GIVE_UP -> send(RELEASE, PUBLISH) }
	:: d_step { step[q] == PUBLISH && granted[q] ->
		granted[q] = false; block[worker_block[q]].commits++; step[q] = LEAVE }
	:: d_step { step[q] == LEAVE -> block_move(EXECUTING, ASK) }
	:: d_step { step[q] == FINISH && len(socket[q]) < 2 -> send(DONE, IDLE) }
	/* It exits, or the kill that follows cancel_grace arrives. */
	:: d_step { ALIVE(q) && dismissed[q] -> step[q] = EXITED }
	od
}

/* worker/run/reconcile.c. Its commit starts from what is visible, and so overwrites the rest. */
active proctype reconciler() {
	do
#ifdef WITHOUT_RECONCILER_WRITE
	:: d_step { step[RECONCILER] == WRITE -> step[RECONCILER] = READ }
#else
	:: d_step { step[RECONCILER] == WRITE -> written = visible; step[RECONCILER] = SYNC }
#endif
	:: d_step { step[RECONCILER] == SYNC -> durable = written; step[RECONCILER] = READ }
	:: d_step { step[RECONCILER] == READ -> markers_read = visible; step[RECONCILER] = IDLE }
	od
}

/* tools/mgctl/live/{memory,kill}.c. With an mgd that does not answer, it reports the receipt of a
 * block in which poison has won. */
active proctype mgctl() {
	byte b;
	bool kill_reaches_its_own;

	do
	:: d_step { index[SCRIPT] != 0 -> b = index[SCRIPT] - 1 }
		if
		:: d_step { OPEN(b, SCRIPT) ->
			kill_reaches_its_own = block[b].generation == SCRIPT;
			assert(kill_reaches_its_own);
			block[b].poison = true;
			if
			:: STOPPED(b) -> tell(SCRIPT, block[b].commits)
			:: else
			fi;
			b = 0 }
			break
		:: d_step { !OPEN(b, SCRIPT) -> b = 0 }
		fi
	od
}

inline worker_dismiss(w) {
	dismissed[w] = true;
	do
	:: socket[w]?_
	:: empty(socket[w]) -> break
	od;
	skip
}

inline forget_worker(w) {
	worker_dismiss(w);
	step[w] = ABSENT; dismissed[w] = false; granted[w] = false; worker_block[w] = 0;
	awaits_sync[w] = false
}

inline turn_release(w) {
	holder = (holder == w -> NOBODY : holder)
}

/* end.c. The outcome is appended, not synced, and the worker is not waited for. */
inline end_query(q) {
	appended[q] = (appended[q] == INTENT -> OUTCOME : appended[q]);
	if
	:: index[q] != 0 -> block_close(block_of[q])
	:: else
	fi;
	stage[q] = ENDED; index[q] = 0; block_of[q] = 0; slot[q] = 0;
	if
	:: step[q] != ABSENT -> worker_dismiss(q)
	:: else
	fi;
	tell(q, receipt[q])
}

inline query_refresh(q) {
	receipt[q] = block[block_of[q]].commits
}

/* query.c: the word is read before the receipt. */
inline query_cancel(q) {
	block[block_of[q]].poison = true;
	if
	:: STOPPED(block_of[q]) -> d_step { query_refresh(q); end_query(q) }
	:: else ->
		if
		:: skip
		:: d_step { worker_dismiss(q) } /* fence_timeout */
		fi
	fi
}

/* dispatch.c */
inline change_block(q, to, first_phase) {
	d_step { old = block_of[q]; block_of[q] = to; block_open(block_of[q], q, first_phase, receipt[q]) };
	index[q] = block_of[q] + 1;
	d_step { poisoned = block[old].poison; block_close(old); old = 0 }
}

#ifdef WITHOUT_DOUBT_IN_FENCE
#define MAY_HAVE_COMMITTED(q) (holder == q)
#else
#define MAY_HAVE_COMMITTED(q) (holder == q || block[block_of[q]].phase == FENCED)
#endif

inline orphaned(q) {
	if
	:: STOPPED(block_of[q]) -> d_step { query_refresh(q); end_query(q) }
	:: d_step { !STOPPED(block_of[q]) && block[block_of[q]].phase == QUEUED -> stage[q] = STARTING }
		change_block(q, LOBBY + slot[q], QUEUED);
		if
		:: poisoned -> d_step { poisoned = false; end_query(q) }
		:: else
		fi
	:: d_step { !STOPPED(block_of[q]) && block[block_of[q]].phase != QUEUED -> query_refresh(q) }
		if
		:: MAY_HAVE_COMMITTED(q) ->
#ifdef WITHOUT_FENCED_LOBBY
			change_block(q, LOBBY + slot[q], QUEUED);
			d_step { block[block_of[q]].phase = (STOPPED(block_of[q]) -> QUEUED : FENCED) };
#else
			change_block(q, LOBBY + slot[q], FENCED);
#endif
			d_step { poisoned = false; stage[q] = SETTLING }
		:: d_step { !MAY_HAVE_COMMITTED(q) -> end_query(q) }
		fi
	fi
}

inline on_message(q) {
	socket[q]?message;
	query_refresh(q);
	if
	:: message == WANT_TURN -> appended[q] = INTENT; stage[q] = AWAITING_TURN
	:: message == RELEASE -> turn_release(q); awaits_sync[q] = true
	:: message == IN_DOUBT -> worker_dismiss(q)
	:: message == DONE && block[block_of[q]].phase != FENCED -> turn_release(q); end_query(q)
	/* result.c. The block never shows the last commit. */
	:: message == DONE && block[block_of[q]].phase == FENCED ->
		turn_release(q); worker_dismiss(q);
		block_close(block_of[q]);
		block_of[q] = LOBBY + slot[q];
		block_open(block_of[q], q, FENCED, receipt[q]);
		index[q] = block_of[q] + 1;
		stage[q] = SYNCING
	fi;
	message = 0
}

/* durable.c */
inline sync_wal() {
#ifndef WITHOUT_COMMIT_SYNC
	durable = written;
#endif
	skip
}

/* settle.c */
inline conclude(q) {
	if
	:: stage[q] == SETTLING ->
		if
		:: MARKED(markers_read, q) -> marker_slot = q; receipt[q] = COMMITS(markers_read, q)
		:: else
		fi;
		end_query(q)
	:: else
	fi
}

#define UNSETTLED (stage[SCRIPT] == SETTLING || stage[SINGLE] == SETTLING)
#define HAS_WORKER(q) (stage[q] == RUNNING || stage[q] == AWAITING_TURN)
#ifdef WITHOUT_INTENT_SYNC
#define INTENT_SYNCED(q) true
#else
#define INTENT_SYNCED(q) (synced[q] == INTENT)
#endif
/* turn.c */
#define MAY_GRANT(q) (stage[q] == AWAITING_TURN && holder == NOBODY && !UNSETTLED && \
	INTENT_SYNCED(q) && (marker_slot == NOBODY || marker_slot == q))

#ifdef WITHOUT_PRE_CANCEL_SYNC
#define BARRED(q) (appended[q] == PRE_CANCEL)
#else
#define BARRED(q) (synced[q] == PRE_CANCEL)
#endif

/* One event of mgd's loop. */
inline handle(q) {
	if
	/* lookup.c: a cancel of an id that has not arrived, and its answer. */
	:: d_step { stage[q] == NEW && may_cancel -> may_cancel = false; appended[q] = PRE_CANCEL }
	:: d_step { BARRED(q) && told[q] == UNTOLD -> tell(q, 0) }
	/* submit.c */
	:: d_step { stage[q] == NEW && BARRED(q) -> stage[q] = ENDED; tell(q, 0) }
	:: d_step { stage[q] == NEW && appended[q] != PRE_CANCEL &&
		(q == SCRIPT || stage[SCRIPT] != NEW) ->
		slot[q] = (q == SINGLE && stage[SCRIPT] != ENDED);
		block_of[q] = LOBBY + slot[q];
		block_open(block_of[q], q, QUEUED, 0);
		index[q] = block_of[q] + 1;
		stage[q] = STARTING }
	:: d_step { stage[q] == STARTING ->
		worker_block[q] = (worker_block[1 - q] == POOL -> POOL + 1 : POOL) }
		change_block(q, worker_block[q], QUEUED);
		d_step {
			if
			:: poisoned -> poisoned = false; step[q] = IDLE; end_query(q)
			:: else -> step[q] = BEGIN; stage[q] = RUNNING
			fi }
	:: d_step { nempty(socket[q]) -> on_message(q) }
	:: d_step { MAY_GRANT(q) ->
		holder = q; marker_slot = q; granted[q] = true; stage[q] = RUNNING }
	:: d_step { awaits_sync[q] -> sync_wal(); awaits_sync[q] = false; granted[q] = true }
	:: d_step { stage[q] == SYNCING -> sync_wal(); receipt[q]++; end_query(q) }
	/* The syncer, and intent.c's on_durable(). */
	:: d_step { synced[q] != appended[q] ->
		synced[q] = appended[q];
		marker_slot = (marker_slot == q && synced[q] == OUTCOME -> NOBODY : marker_slot) }
	:: d_step { may_cancel && HAS_WORKER(q) -> may_cancel = false }
		query_cancel(q)
	/* dispatch_worker_gone(). What a dead worker had sent is read first. */
	:: step[q] == EXITED && empty(socket[q]) ->
		if
		:: HAS_WORKER(q) -> orphaned(q)
		:: else
		fi;
		d_step { turn_release(q); forget_worker(q) }
	fi
}

/* receipts_open() syncs what it finds. A client cancels an id that it lacks: "not committed". */
inline recover(q) {
	forget_worker(q);
#ifdef WITHOUT_STORED_PRE_CANCEL
	appended[q] = (appended[q] == PRE_CANCEL -> 0 : appended[q]);
#endif
	synced[q] = appended[q];
	index[q] = 0; block_of[q] = 0; slot[q] = 0;
	if
	:: appended[q] == INTENT -> stage[q] = SETTLING; receipt[q] = 0
	:: appended[q] == 0 && stage[q] != NEW -> stage[q] = ENDED; tell(q, 0)
	:: else
	fi
}

active proctype mgd() {
	byte old;
	mtype message;
	bool poisoned;

	do
	:: {
		do
		:: handle(SCRIPT)
		:: handle(SINGLE)
		:: d_step { UNSETTLED && holder == NOBODY ->
			holder = RECONCILER; step[RECONCILER] = WRITE }
		:: d_step { step[RECONCILER] == IDLE || step[RECONCILER] == EXITED ->
			if
			:: step[RECONCILER] == IDLE -> conclude(SCRIPT); conclude(SINGLE)
			:: else
			fi;
			holder = NOBODY; step[RECONCILER] = ABSENT; markers_read = 0 }
		od
	} unless {
		d_step { crashed ->
			block_close(0); block_close(1); block_close(2); block_close(3);
			recover(SCRIPT); recover(SINGLE);
			holder = NOBODY; marker_slot = NOBODY; markers_read = 0;
			old = 0; poisoned = false; crashed = false }
	}
	od
}

/* Workers die with mgd, and the next one waits for the last of them. */
inline crash() {
	faults--; crashed = true;
	step[SCRIPT] = ABSENT; step[SINGLE] = ABSENT; step[RECONCILER] = ABSENT
}

inline lose_unsynced(q) {
	if
	:: appended[q] = synced[q]
	:: appended[q] == OUTCOME && synced[q] == 0 -> appended[q] = INTENT
	:: skip
	fi
}

#define WRITING(w) (step[w] == SHOW)
#define FINISHED (stage[SCRIPT] == ENDED && stage[SINGLE] == ENDED && holder == NOBODY && \
	marker_slot == NOBODY)

init {
	bool everything_ends;

	atomic { run worker(SCRIPT); run worker(SINGLE) }
	do
	:: d_step { faults > 0 && ALIVE(SCRIPT) -> faults--; step[SCRIPT] = EXITED }
	:: d_step { faults > 0 && ALIVE(SINGLE) -> faults--; step[SINGLE] = EXITED }
	:: d_step { faults > 0 && ALIVE(RECONCILER) -> faults--; step[RECONCILER] = EXITED }
	:: d_step { faults > 0 -> crash() }
	/* A power cut. */
	:: atomic { faults > 0 -> crash();
		lose_unsynced(SCRIPT); lose_unsynced(SINGLE);
		if
		:: written = durable
		:: durable = written
		fi;
		visible = written }
	/* WAL recovery, when the last connection has gone: the commit that comes back. */
	:: d_step { visible != written && !WRITING(SCRIPT) && !WRITING(SINGLE) -> visible = written }
	/* No further fault, so that none can come to the rescue of a query that is stuck. */
	:: d_step { faults > 0 -> faults = 0 }
	:: atomic { timeout -> everything_ends = FINISHED; assert(everything_ends); break }
	od
}
