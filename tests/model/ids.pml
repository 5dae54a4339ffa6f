/* All that one query id can answer in its life, for Spin.
 *
 * A client has sent a write with a dated id. The network delivers it twice, each time as late as it
 * likes. The client asks and cancels as often as it likes. Meanwhile days pass, the clock jumps,
 * mgd crashes or loses power, the id's receipt moves to the history and expires, and a neighbour
 * uses the same id and fills the history.
 *
 * It checks that:
 *   - the write commits at most once, and "not committed" is true and stays so;
 *   - a receipt is kept for RETENTION days of real time.
 *
 * A commit and its outcome are one step here: commit.pml shows that they act as one. Left out: the
 * registry, which only repeats the receipts; a jump that is lost before it is saved; and a clock
 * that is a whole retention behind. Defining WITHOUT_X takes one safeguard away. */

#define RETENTION 2
#define LAST_DAY 4
#define DATE 4 /* in the id: what a right clock read on day 0 */
#define AHEAD 3
#define BEHIND 1

/* ---- receipts/clock.c ---- */

byte day, offset = DATE, jumps = 2;
byte least_offset[RETENTION + 1] = DATE; /* today's, yesterday's, and so on */
#define CLOCK (day + offset)
#define MIN(a, b) (a < b -> a : b)
#ifdef WITHOUT_MEMORY_OF_JUMPS
#define LOWEST_READING (CLOCK - RETENTION)
#else
#define LOWEST_READING (day - RETENTION + MIN(least_offset[0], MIN(least_offset[1], least_offset[2])))
#endif

/* ---- The receipts ---- */

mtype = { PRE_CANCELLED, FAILED, COMMITTED };
mtype backlog, history; /* the id's outcome, or 0 */
bool synced;
byte stamp, made; /* by the clock, and in truth */
byte forgotten; /* the latest date that the tenant's history has dropped */
mtype neighbours_outcome; /* of the same id */
bool neighbour_is_full;

#ifdef WITHOUT_IDS_BY_TENANT
#define HISTORY (history != 0 -> history : neighbours_outcome)
#else
#define HISTORY history
#endif
#define TOO_OLD (DATE <= forgotten)

inline store(outcome) {
	backlog = outcome; synced = (outcome == COMMITTED); stamp = CLOCK; made = day
}

/* ---- The write ---- */

mtype = { QUEUED, INTENDED, GRANTED };
mtype query; /* 0 unless one is live */
byte copies = 2, commits;
bool denied; /* the client was told "not committed" */

active proctype observer() {
	bool answers_hold;
	atomic { commits > 1 || (commits > 0 && denied) -> assert(answers_hold) }
}

/* submit.c, and syncer.c for the two looks that come with an intent. */
active proctype write() {
	do
	:: d_step { copies > 0 && query == 0 -> copies--; query = QUEUED }
	:: d_step { query == QUEUED -> query = (backlog == 0 -> INTENDED : 0) }
	:: d_step { query == INTENDED ->
#ifdef WITHOUT_AGE_CHECK_OF_WRITES
		query = (HISTORY == 0 -> GRANTED : 0) }
#else
		query = (HISTORY == 0 && !TOO_OLD -> GRANTED : 0) }
#endif
	:: d_step { query == GRANTED -> query = 0; commits++; store(COMMITTED) }
	/* A deadline, a cancel or an error. end.c keeps it even without an intent. */
	:: d_step { query != 0 && backlog == 0 && history == 0 && !TOO_OLD ->
		query = 0;
#ifdef WITHOUT_KEPT_FAILURES
		denied = true }
#else
		store(FAILED) }
#endif
	od
}

/* ---- A status or a cancel: find.c, answer.c and lookup.c ---- */

bool searching, found_old, moved;
mtype found;

#ifdef WITHOUT_SECOND_SEARCH
#define SLIPPED false
#else
#define SLIPPED moved /* from the backlog to the history, between the two looks */
#endif
#ifdef WITHOUT_SYNC_BEFORE_STATUS
#define AWAITS_SYNC false
#else
#define AWAITS_SYNC (backlog != 0 && !synced)
#endif

inline end_search() {
	searching = false; found = 0; found_old = false; moved = false
}

active proctype ask() {
	do
	/* The history, on a thread. */
	:: d_step { !searching -> searching = true; found = HISTORY; found_old = TOO_OLD }
	/* Then the backlog, on the loop. Without an answer, the client asks again. */
	:: d_step { searching ->
		found = (found == 0 -> backlog : found);
		if
		:: query != 0 || found == COMMITTED || SLIPPED
		:: else ->
			if
			:: found != 0 -> denied = (denied || !AWAITS_SYNC)
#ifndef WITHOUT_UNKNOWN_FOR_OLD_IDS
			:: found == 0 && found_old
#endif
			:: else -> store(PRE_CANCELLED)
			fi
		fi;
		end_search() }
	od
}

/* mover.c and expire.c */
active proctype upkeep() {
	bool kept_long_enough;

	do
	:: d_step { backlog != 0 && !synced -> synced = true }
	:: d_step { backlog != 0 && synced && history == 0 -> history = backlog }
	:: d_step { backlog != 0 && synced && history != 0 ->
		backlog = 0; synced = false; moved = searching }
	:: d_step { history != 0 && backlog == 0 && (stamp < LOWEST_READING
#ifdef WITHOUT_ROOM_BY_TENANT
		|| neighbour_is_full
#endif
		) ->
		kept_long_enough = day - made >= RETENTION;
		assert(kept_long_enough);
		history = 0; stamp = 0; made = 0; forgotten = DATE; kept_long_enough = false }
	od
}

inline jump(to) {
	jumps--; offset = to; least_offset[0] = MIN(least_offset[0], offset)
}

init {
	do
	:: d_step { day < LAST_DAY ->
		day++; least_offset[2] = least_offset[1]; least_offset[1] = least_offset[0];
		least_offset[0] = offset }
	:: d_step { jumps > 0 -> jump(DATE + AHEAD) }
	:: d_step { jumps > 0 -> jump(DATE - BEHIND) }
	:: d_step { jumps > 0 -> jump(DATE) }
	:: neighbours_outcome = (neighbours_outcome == 0 -> PRE_CANCELLED : 0)
	:: neighbour_is_full = true
	/* A crash, and a power cut. */
	:: d_step { query = 0; end_search(); synced = backlog != 0 }
	:: d_step { query = 0; end_search(); backlog = (synced -> backlog : 0) }
	od
}
