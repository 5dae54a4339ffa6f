/* supervisor/store/archive/capture.h: copies one tenant's commits from its WAL to its history, and
 * makes its bases. It works in steps of a few milliseconds, which block; one tenant's never overlap
 * each other or a checkpoint.
 *
 * A commit is stored as the words that it changed, found by comparing each frame with the page
 * before: an earlier frame, or else the database's file. That needs the file to be as mgd's last
 * checkpoint left it. If it is not, or the WAL is another, the whole database is read and compared
 * with the checksum of the history's last state. If they differ, a new line begins, with a base. So
 * does one after a commit that another program has added to the WAL, since that has no date. */
#pragma once
#include "supervisor/store/archive/live.h"
#include "supervisor/store/archive/prune.h"
#include "supervisor/store/archive/segment.h"

struct capture_order {
	const char *folder; /* the tenant's */
	bool away; /* it has no database here: only let its history expire */
	struct wal_place end; /* the commits up to here are on the disk */
	bool checkpointed; /* since the last step, which had left it ready for that */
	bool start_over; /* forget what was known of its files */
	bool arrived; /* its database may have come from another node */
	int64_t replaced_us; /* when a restore may have swapped its database, or 0 */

	bool sync; /* a checkpoint is to follow */
	bool renew; /* the history is damaged, so later commits need a new base */
	bool hurry; /* copy no pages to a base now */
	bool prune, shed; /* look for what has expired; give up the oldest part in any case */
	bool keep_last; /* shedding leaves the last base and its segments, or makes a new one */
	int64_t retention_us, oldest_us; /* what is older than the second has expired */
	int64_t room; /* no base is begun of a larger database */
};

struct capture_result {
	struct mg_error error; /* after one, the next step starts over */
	bool caught_up; /* with the order's end, and synced if that was asked for */
	bool has_base; /* that those commits follow; also if there is no database */
	bool checking; /* the database is being compared, and commits wait */
	int64_t unread; /* bytes that a check or a base has still to read */
	int64_t bytes; /* of its history */
	bool least; /* shedding would free nothing */
	int64_t due_us; /* the Unix time at which to prune, or 0 */
	bool gap; /* this step found one */
	bool lost; /* it found the last segment removed or changed */
};

struct capture;
/* A thread's memory for steps. */
struct capture_room;

struct capture *capture_new(const struct mg_id *tenant);
void capture_free(struct capture *);
struct capture_room *capture_room_new(void);
void capture_room_free(struct capture_room *);

void capture_step(
    struct capture *, struct capture_room *, const struct capture_order *, struct capture_result *);
/* Where the commits in a tenant's WAL end, for when no sync has told. */
bool capture_find_end(const char *folder, struct wal_place *, struct mg_error *);
