/* Group commit, for Spin.
 *
 * Three requests each commit once to one tenant, which has two markers, and a fourth reads. Commits
 * are written without a sync, and so are intents once a cover is synced. FAULTS things go wrong, each
 * at any point: a sync of the WAL fails, a writer dies, mgd is killed, or the power is cut. The pages
 * of a failed sync can be read until they are evicted, and no later sync writes them.
 *
 * It checks that:
 *   - whoever is told that a request committed, or reads its rows, is told so only once nothing can
 *     take that commit away;
 *   - a request that is said not to have committed never has;
 *   - every request gets an answer.
 *
 * Names follow the C code. Left out: cancels and scripts, which commit.pml has; checkpoints, syncs
 * that overlap, and the second stage. Defining WITHOUT_X takes one safeguard away. */

#define FAULTS 2
#define WRITERS 3
#define READER WRITERS
#define MARKERS 2
#define NOBODY 7

/* ---- The WAL: one frame for each commit, with its marker ---- */

#define DIRTY 0
#define SAFE 1
#define FAILED 2
typedef Frame { unsigned writer : 2; unsigned marker : 1; bool covered; unsigned state : 2 };
Frame wal[WRITERS];
byte frames;
bool blank; /* the index's header, so the next connection recovers the WAL */

/* ---- The receipt file: how much it has of each request, and of the cover ---- */

#define INTENT 1
#define OUTCOME 2
#define COVER WRITERS
byte appended[WRITERS + 1], synced[WRITERS + 1];
bool outcome[WRITERS];

/* ---- mgd ---- */

mtype = { NEW, AWAITING_TURN, RUNNING, FENCED, WAITING, SETTLING, FORGOTTEN, ENDED };
mtype stage[WRITERS + 1] = NEW;
bool covered[WRITERS], cover_unread;
byte taken[MARKERS] = NOBODY, holder = NOBODY;
byte snapshot; /* the frames that the reader saw */

mtype = { IDLE, SYNCING, SYNCED, BROKEN };
mtype lane = IDLE;
byte lane_frames;
bool noted, served[WRITERS + 1]; /* a commit since the sync began; a waiter that this sync is for */

bool denied[WRITERS];
byte faults = FAULTS;

hidden byte i, j, at;
hidden byte answers_hold, everything_ends;

#define ANY(test) (test(0) || test(1) || test(2))
#define IS_FENCED(q) (stage[q] == FENCED)
#define IS_SETTLING(q) (stage[q] == SETTLING)
#define IS_OPEN(q) (appended[q] != 0 && synced[q] != OUTCOME)
#define IS_LIVE(q) (stage[q] != ENDED)
#define UNSETTLED (ANY(IS_SETTLING) || cover_unread)

inline check_safe(count) {
	answers_hold = true;
	for (j : 0 .. WRITERS - 1) {
		answers_hold = answers_hold && (j >= count || (j < frames && wal[j].state == SAFE))
	}
	assert(answers_hold)
}

/* Sets "at" to the number of frames up to the request's own, or to 0. */
inline find(q) {
	at = 0;
	for (j : 0 .. WRITERS - 1) { at = (j < frames && wal[j].writer == q -> j + 1 : at) }
	skip
}

inline tell(q, committed) {
	find(q);
	answers_hold = (at > 0) == committed;
	assert(answers_hold);
	check_safe(at);
	denied[q] = !committed;
	stage[q] = ENDED
}

/* end.c. The outcome is appended, not synced. */
inline end_query(q, committed) {
	appended[q] = OUTCOME; outcome[q] = committed;
	tell(q, committed)
}

inline deliver(q) {
	if
	:: q == READER -> check_safe(snapshot); snapshot = 0; stage[READER] = ENDED
	:: else -> end_query(q, true)
	fi
}

/* durable.c */
inline durable_wait(q) {
#ifndef WITHOUT_HIDDEN_COMMITS
	noted = noted || ANY(IS_FENCED) || ANY(IS_SETTLING);
#endif
	if
	:: noted || lane != IDLE ->
		stage[q] = WAITING;
#ifdef WITHOUT_NEXT_SYNC
		served[q] = lane != IDLE
#else
		served[q] = !noted
#endif
	:: else -> deliver(q)
	fi
}

inline mark_frames(count, from, to) {
	for (i : 0 .. WRITERS - 1) {
		wal[i].state = (i < count && wal[i].state == from -> to : wal[i].state)
	}
	skip
}

/* Recovery keeps that many frames. protocol/sqlite/vfs.c has written them again, and synced them. */
inline recover_wal(count) {
	frames = count;
	for (i : 0 .. WRITERS - 1) {
		if
		:: i < frames -> wal[i].state = SAFE
		:: else -> wal[i].writer = 0; wal[i].marker = 0; wal[i].covered = false; wal[i].state = DIRTY
		fi
	}
	blank = false
}

inline stop_waiting() {
	lane = IDLE; lane_frames = 0; noted = false; holder = NOBODY; snapshot = 0;
	for (i : 0 .. READER) { served[i] = false }
	stage[READER] = (stage[READER] == NEW -> NEW : ENDED)
}

/* Whether frame i has the latest write to its marker. */
#define OVERWRITES(later) (later > i && later < frames && wal[later].marker == wal[i].marker)
#define MARKED (i < frames && !OVERWRITES(1) && !OVERWRITES(2))

/* settle.c. The reconciler's own commit is synced, and with it what is dirty. */
inline reconcile() {
	mark_frames(frames, DIRTY, SAFE);
	for (i : 0 .. WRITERS - 1) {
		if
		:: MARKED && stage[wal[i].writer] == SETTLING ->
			taken[wal[i].marker] = wal[i].writer; end_query(wal[i].writer, true)
		:: MARKED && cover_unread && wal[i].covered && appended[wal[i].writer] == 0 ->
			end_query(wal[i].writer, true); synced[wal[i].writer] = OUTCOME
		:: else
		fi
	}
	for (i : 0 .. WRITERS - 1) {
		if
		:: stage[i] == SETTLING -> end_query(i, false)
		:: else
		fi
	}
	cover_unread = false
}

inline sync_receipts() {
	for (i : 0 .. COVER) { synced[i] = appended[i] }
	for (i : 0 .. MARKERS - 1) {
		taken[i] = (taken[i] != NOBODY && synced[taken[i] % WRITERS] == OUTCOME -> NOBODY : taken[i])
	}
	skip
}

inline restart() {
	faults--;
	stop_waiting();
	taken[0] = NOBODY; taken[1] = NOBODY;
	sync_receipts();
	cover_unread = appended[COVER] == INTENT;
	for (i : 0 .. WRITERS - 1) {
		covered[i] = false;
		if
		:: appended[i] == INTENT -> stage[i] = SETTLING
		:: appended[i] == OUTCOME -> tell(i, outcome[i])
		:: else -> stage[i] = (stage[i] == NEW -> NEW : FORGOTTEN)
		fi
	}
#ifndef WITHOUT_DOUBT_AT_START
	blank = blank || UNSETTLED
#endif
	skip
}

inline lose_unsynced(q) {
	if
	:: appended[q] != synced[q] -> appended[q] = synced[q]
	:: appended[q] == OUTCOME && synced[q] == 0 -> appended[q] = INTENT
	:: skip
	fi
}

#ifdef WITHOUT_COVER_SYNC
#define COVERS (appended[COVER] == INTENT)
#else
#define COVERS (appended[COVER] == INTENT && synced[COVER] == INTENT)
#endif
#ifdef WITHOUT_WAIT_FOR_COVER
#define MAY_DENY true
#else
#define MAY_DENY (!cover_unread)
#endif
#ifdef WITHOUT_KEPT_MARKER
#define FREE(m) (taken[m] == NOBODY || stage[taken[m] % WRITERS] == ENDED)
#else
#define FREE(m) (taken[m] == NOBODY)
#endif
#ifdef WITHOUT_KEPT_COVER
#define MAY_END_COVER (!cover_unread)
#else
#define MAY_END_COVER (!cover_unread && !ANY(IS_OPEN))
#endif

inline write(q) {
	if
	/* intent.c and cover.c. The requests are alike, so they may as well come in order. */
	:: d_step { stage[q] == NEW && (q == 0 || stage[(q + WRITERS - 1) % WRITERS] != NEW) ->
		appended[q] = INTENT; covered[q] = COVERS; stage[q] = AWAITING_TURN }
	/* turn.c, and the worker's commit. */
	:: d_step { stage[q] == AWAITING_TURN && (covered[q] || synced[q] == INTENT) && holder == NOBODY &&
		!UNSETTLED && !blank && (FREE(0) || FREE(1)) ->
		answers_hold = !denied[q];
		assert(answers_hold);
		wal[frames].writer = q; wal[frames].marker = !FREE(0); wal[frames].covered = covered[q];
		taken[wal[frames].marker] = q;
		frames++; holder = q; stage[q] = FENCED }
	/* result.c */
	:: d_step { stage[q] == FENCED ->
		holder = NOBODY; stage[q] = RUNNING;
#ifndef WITHOUT_NOTE_OF_COMMIT
		noted = true;
#endif
		durable_wait(q) }
	:: d_step { stage[q] == FENCED && faults > 0 -> faults--; holder = NOBODY; stage[q] = SETTLING }
	/* answer.c: the receipts do not have the id. A client takes that for "not committed". */
	:: d_step { stage[q] == FORGOTTEN && MAY_DENY -> tell(q, false) }
	fi
}

init {
	do
	:: write(0)
	:: write(1)
	:: write(2)

	:: d_step { stage[READER] == NEW && !blank -> snapshot = frames; stage[READER] = RUNNING }
	:: d_step { stage[READER] == RUNNING ->
#ifdef WITHOUT_WAIT_OF_READS
		deliver(READER)
#else
		durable_wait(READER)
#endif
		skip }

	/* A sync of the WAL begins, ends on its thread, and is heard of on the loop. */
	:: d_step { noted && lane == IDLE ->
		noted = false; lane = SYNCING; lane_frames = frames;
		for (i : 0 .. READER) { served[i] = stage[i] == WAITING }
		skip }
	:: d_step { lane == SYNCING -> mark_frames(lane_frames, DIRTY, SAFE); lane_frames = 0; lane = SYNCED }
	:: d_step { lane == SYNCING && faults > 0 ->
		faults--; mark_frames(frames, DIRTY, FAILED); lane_frames = 0; lane = BROKEN }
	:: d_step { lane == SYNCED ->
		lane = IDLE;
		for (i : 0 .. READER) {
			if
			:: served[i] -> served[i] = false; deliver(i)
			:: else
			fi
		}
		skip }
	:: d_step { lane == BROKEN ->
		for (i : 0 .. WRITERS - 1) {
			stage[i] = (stage[i] == WAITING || stage[i] == FENCED -> SETTLING : stage[i])
		}
		stop_waiting();
#ifndef WITHOUT_BLANK_INDEX
		blank = true
#endif
		skip }

	/* Recovery stops at the first frame that was evicted. */
	:: d_step { blank -> recover_wal(frames) }
	:: d_step { blank && frames > 0 && wal[0].state == FAILED -> recover_wal(0) }
	:: d_step { blank && frames > 1 && wal[1].state == FAILED -> recover_wal(1) }
	:: d_step { blank && frames > 2 && wal[2].state == FAILED -> recover_wal(2) }
	/* Its own result waits at the gate, behind any sync that is under way. */
	:: d_step { UNSETTLED && holder == NOBODY && !blank && lane == IDLE && !noted -> reconcile() }

	:: d_step { appended[COVER] == 0 && ANY(IS_LIVE) -> appended[COVER] = INTENT }
	:: d_step { appended[COVER] == INTENT && MAY_END_COVER -> appended[COVER] = OUTCOME }
	:: d_step { ANY(IS_OPEN) && (appended[0] != synced[0] || appended[1] != synced[1] ||
		appended[2] != synced[2]) || appended[COVER] != synced[COVER] -> sync_receipts() }

	:: d_step { faults > 0 -> restart() }
	/* A power cut. */
	:: atomic { faults > 0 ->
		lose_unsynced(0); lose_unsynced(1); lose_unsynced(2); lose_unsynced(COVER);
		if
		:: d_step { recover_wal(frames) }
		:: d_step { frames > 0 && wal[0].state != SAFE -> recover_wal(0) }
		:: d_step { frames > 1 && wal[1].state != SAFE -> recover_wal(1) }
		:: d_step { frames > 2 && wal[2].state != SAFE -> recover_wal(2) }
		fi;
		d_step { restart() } }
	/* No further fault, so that none can come to the rescue of a query that is stuck. */
	:: d_step { faults > 0 -> faults = 0 }
	:: atomic { timeout ->
		everything_ends = !ANY(IS_LIVE) && !IS_LIVE(READER); assert(everything_ends); break }
	od
}
