#include "supervisor/store/archive/capture.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"
#include "shm/clock.h"
#include "supervisor/base/log.h"
#include "supervisor/store/archive/base.h"

#define STEP_BYTES (4 << 20) /* of frames, or of pages for a checksum */
#define BASE_STEP_BYTES (1 << 20)
#define SEGMENT_BYTES (4 << 20)
#define BULKY_BYTES (1 << 20)
/* A rebuild spends about as long on finding a page as on this many bytes of a base. A new base is
 * due once the commits since the last would cost it some times as much as the base itself. */
#define WORK_PER_CHANGE 1024
#define WORK_PER_BASE 4
#ifdef MG_FAULT_POINTS /* so that a test gets there soon */
#define LEAST_BASE_WORK (UINT64_C(32) << 20)
#else
#define LEAST_BASE_WORK (UINT64_C(512) << 20)
#endif

enum stage {
	STAGE_UNREAD, /* nothing is known of its files */
	STAGE_ADRIFT, /* the database is not the head's state, so a line must begin */
	STAGE_CHECKING, /* it may not be */
	STAGE_FOLLOWING,
};

/* What the frames of a transaction have shown so far. */
struct writing {
	uint32_t frames;
	bool has_state;
};

struct capture {
	struct mg_id tenant;
	enum stage stage;
	/* The last state in the history. Until the line has its base, the sum starts from 0. */
	struct record head;
	struct segment segment;
	struct view view;
	struct base *base; /* in the making */
	bool renew; /* until one is begun */
	struct holding holding; /* without the base in the making, and the last segment */

	/* The transaction that is being read. */
	uint64_t epoch;
	uint32_t highest_page;
	struct writing writing;
	bool foreign;
	struct frame ending; /* its latest, without the page's bytes */

	/* CHECKING */
	uint32_t checked_pages;
	uint64_t checked_sum;

	/* ADRIFT */
	enum record_cause cause;
	struct record unfinished; /* the start of a line that was removed for want of its base */
};

struct capture_room {
	struct packer packer;
	struct base_block block;
	uint8_t changes[RECORD_MOST_RAW], frames[FRAMES_BUFFER_SIZE], page[LARGEST_PAGE];
};

struct step {
	struct capture *capture;
	struct capture_room *room;
	const struct capture_order *order;
	struct capture_result *result;
	struct mg_error *error;
	struct record *head;
	struct live live;
	struct frames frames;
	uint8_t *changes_end;
	bool checkpointed, prune;
};

struct capture *
capture_new(const struct mg_id *tenant)
{
	struct capture *capture = calloc(1, sizeof *capture);

	if (capture != NULL)
		capture->tenant = *tenant;
	return capture;
}

static void
forget(struct capture *capture)
{
	struct holding holding = capture->holding;

	holding.bytes += capture->segment.file.size;
	base_abandon(capture->base);
	view_clear(&capture->view);
	*capture = (struct capture){
		.tenant = capture->tenant, .holding = holding, .renew = capture->renew
	};
}

/* A draft is left for the next start to remove, since this may not block. */
void
capture_free(struct capture *capture)
{
	if (capture != NULL) {
		free(capture->base);
		view_clear(&capture->view);
	}
	free(capture);
}

struct capture_room *
capture_room_new(void)
{
	struct capture_room *room = malloc(sizeof *room);

	if (room != NULL && (room->packer.zstd = ZSTD_createCCtx()) != NULL)
		return room;
	free(room);
	return NULL;
}

void
capture_room_free(struct capture_room *room)
{
	if (room != NULL)
		ZSTD_freeCCtx(room->packer.zstd);
	free(room);
}

bool
capture_find_end(const char *folder, struct wal_place *end, struct mg_error *error)
{
	struct live live;
	bool ok = live_open(&live, folder, error) && live_find_end(&live, folder, end, error);

	live_close(&live);
	return ok;
}

static bool
check_unchanged(struct step *step)
{
	return live_unchanged(&step->live) ||
	    mg_fail(step->error, MG_QUERY_FAILED, "another program is changing the database");
}

/* Writes the head, with the changes that have been gathered. */
static bool
append(struct step *step)
{
	struct capture *capture = step->capture;
	struct capture_room *room = step->room;
	size_t length = (size_t)(step->changes_end - room->changes);
	struct record record = *step->head;

	if (capture->view.frames > record.wal_frames)
		record.flags |= RECORD_OPEN;
	if (!(record.flags & RECORD_SUMMED))
		record.sum = 0;
	step->changes_end = room->changes;
	return check_unchanged(step) &&
	    segment_append(
		&capture->segment, &room->packer, &record, room->changes, length, step->error);
}

/* A segment starts with a record of no changes, which describes the state that it follows. */
static bool
begin_segment(struct step *step)
{
	struct capture *capture = step->capture;
	int64_t size = capture->segment.file.size;

	if (size > 0 && capture->segment.file.position == step->head->position)
		return true;
	if (!segment_begin(&capture->segment, step->head, step->error))
		return false;
	capture->holding.bytes += size;
	return append(step);
}

static const uint8_t *
read_page(struct step *step, uint32_t number)
{
	return view_read(&step->capture->view, &step->frames, step->head->pages, number,
	    step->room->page, step->error);
}

/* A page as it is before a change, or when the base in the making comes to it. */
static const uint8_t *
read_for_base(struct step *step, uint32_t number)
{
	struct base *base = step->capture->base;
	const uint8_t *bytes = read_page(step, number);

	return bytes == NULL || base == NULL || !base_lacks(base, number) ||
		base_add(base, &step->room->block, &step->room->packer, number, bytes, step->error)
	    ? bytes
	    : NULL;
}

static void
set_wal(struct step *step, uint32_t frames, uint64_t checksum)
{
	step->head->wal_salt = step->live.salt;
	step->head->wal_frames = frames;
	step->head->wal_checksum = checksum;
	step->head->flags &= ~RECORD_CHECKPOINTED;
}

static void
begin_wal(struct step *step)
{
	view_clear(&step->capture->view);
	set_wal(step, 0, 0);
}

/* Whether the WAL still has the frames up to the head. After a checkpoint, and until a commit is
 * added behind them, a writer may be overwriting them. */
static bool
has_head(struct step *step)
{
	const struct record *head = step->head;
	struct frames one = { &step->live, (uint32_t)head->wal_frames, step->room->frames, false, 0,
		0 };
	struct frame frame;

	return head->wal_salt == step->live.salt &&
	    (head->wal_frames == 0 ||
		((head->flags & RECORD_CHECKPOINTED) && step->frames.last <= head->wal_frames) ||
		(frames_get(&one, one.last, &frame, &(struct mg_error){ 0 }) &&
		    frame.checksum == head->wal_checksum));
}

/* The view is lost with a restart of mgd, and is made again from the frames. */
static bool
bring_view_to_head(struct step *step)
{
	struct view *view = &step->capture->view;
	struct frames frames = { &step->live, (uint32_t)step->head->wal_frames, step->room->frames,
		false, 0, 0 };
	struct frame frame;

	while (step->head->wal_salt == step->live.salt && view->frames < frames.last)
		if (!frames_get(&frames, view->frames + 1, &frame, step->error) ||
		    !view_add(view, frame.page.number, step->error))
			return false;
	view->committed = MIN(view->frames, frames.last);
	return true;
}

static void
go_adrift(struct step *step)
{
	bool replaced = step->order->replaced_us != 0 || (step->head->flags & RECORD_NOT_WAL);

	step->capture->stage = STAGE_ADRIFT;
	step->capture->cause = step->order->arrived ? CAUSE_FIRST
	    : replaced                              ? CAUSE_REPLACED
						    : CAUSE_GAP;
}

static bool
find_head(struct step *step)
{
	struct capture *capture = step->capture;
	enum tail found =
	    segment_find(&capture->segment, &capture->tenant, step->head, step->error);

	unlink(archive_path(&capture->tenant, BASE_DRAFT).text);
	capture->stage = found == TAIL_END && !(step->head->flags & RECORD_FOREIGN)
	    ? STAGE_FOLLOWING
	    : STAGE_ADRIFT;
	capture->cause = found == TAIL_NOTHING ? CAUSE_FIRST : CAUSE_GAP;
	if (found == TAIL_UNFINISHED) {
		capture->unfinished = *step->head;
		capture->cause = step->head->cause == CAUSE_FIRST ? CAUSE_FIRST : CAUSE_GAP;
		step->head->epoch = step->head->since;
	}
	step->head->cause = CAUSE_NONE;
	step->head->since = 0;
	return found != TAIL_ERROR;
}

/* Each commit of a worker writes sqlite_mg_state, except a vacuum of a database that has none,
 * which writes every page. Returns whether the frame ends any other commit. */
static bool
ends_foreign_commit(struct writing *writing, const struct frame *frame)
{
	bool foreign;

	writing->frames++;
	writing->has_state |= page_dates(frame->page).found;
	if (frame->pages == 0)
		return false;
	foreign = !writing->has_state && writing->frames < frame->pages;
	*writing = (struct writing){ 0 };
	return foreign;
}

/* Pages are read in the size that the file has now, and stored in the head's. */
static bool
has_same_file(const struct step *step)
{
	return step->head->stamp == step->live.stamp &&
	    step->head->page_size == step->live.page_size;
}

/* Makes sure that the database's file and the WAL's first frames are the head's state. */
static bool
look_for_strangers(struct step *step)
{
	struct capture *capture = step->capture;
	const struct live *live = &step->live;
	struct record *head = step->head;
	bool same_wal;

	if (step->checkpointed) {
		step->checkpointed = false;
		head->stamp = live->stamp;
		head->flags |= RECORD_CHECKPOINTED;
		if (!append(step))
			return false;
	}
	same_wal = has_head(step);
	if (has_same_file(step) &&
	    (same_wal || head->wal_frames == 0 || (head->flags & RECORD_CHECKPOINTED))) {
		/* A power cut can bring back a WAL that was emptied, so the head keeps its place.
		 */
		if (!same_wal && live->salt != 0)
			begin_wal(step);
		else if (!same_wal)
			view_clear(&capture->view);
		return true;
	}
	/* A base or a transaction that is half read may have some of the stranger's pages. */
	if (capture->base != NULL || capture->view.frames > head->wal_frames) {
		forget(capture);
		step->prune = true;
		return find_head(step) &&
		    (capture->stage != STAGE_FOLLOWING || look_for_strangers(step));
	}
	if (!same_wal)
		begin_wal(step);
	head->stamp = live->stamp;
	capture->stage = STAGE_CHECKING;
	capture->checked_pages = 0;
	capture->checked_sum = 0;
	if (live->page_size != head->page_size ||
	    (head->wal_frames == 0 && live->file_pages != head->pages))
		go_adrift(step);
	return true;
}

static bool
check_some(struct step *step)
{
	struct capture *capture = step->capture;
	const struct record *head = step->head;

	if (!bring_view_to_head(step))
		return false;
	for (int64_t left = STEP_BYTES; left > 0 && capture->checked_pages < head->pages;
	     left -= head->page_size) {
		struct db_page page = { ++capture->checked_pages, head->page_size, NULL };

		if ((page.bytes = read_page(step, page.number)) == NULL)
			return false;
		capture->checked_sum += page_sum(page);
	}
	if (capture->checked_pages < head->pages)
		return true;
	if (capture->checked_sum != head->sum) {
		go_adrift(step);
		return true;
	}
	capture->stage = STAGE_FOLLOWING;
	return append(step);
}

struct start {
	uint64_t epoch, next_epoch; /* up to there, and the first after it; 0 for none */
	bool foreign; /* it is another program's commit */
};

/* An earlier checkpoint may have copied some of the WAL. So a line starts behind the last frame
 * that the file agrees with, and behind the last commit of another program. */
static bool
find_start(struct step *step, struct start *start)
{
	const struct live *live = &step->live;
	struct writing writing = { 0 };
	uint64_t latest = 0, passed = 0;
	struct frame frame;
	bool copied = false;

	begin_wal(step);
	step->head->pages = live->file_pages;
	for (uint32_t number = 1; number <= step->frames.last; number++) {
		const uint8_t *stored;
		bool foreign;

		if (!frames_get(&step->frames, number, &frame, step->error) ||
		    (stored = view_read(&step->capture->view, &step->frames, live->file_pages,
			 frame.page.number, step->room->page, step->error)) == NULL)
			return false;
		copied |= frame.page.number <= live->file_pages &&
		    memcmp(stored, frame.page.bytes, live->page_size) == 0;
		latest = MAX(latest, page_epoch(frame.page));
		foreign = ends_foreign_commit(&writing, &frame);
		if (frame.pages != 0 && (copied || foreign)) {
			set_wal(step, number, frame.checksum);
			step->head->pages = frame.pages;
			*start = (struct start){ foreign ? 0 : latest, 0, foreign };
			passed = latest;
			copied = false;
		} else if (frame.pages != 0 && start->next_epoch == 0 && latest > passed) {
			start->next_epoch = latest;
		}
	}
	step->frames.count = 0;
	return true;
}

static int64_t
database_bytes(const struct record *state)
{
	return (int64_t)state->pages * state->page_size;
}

static bool
begin_base(struct step *step)
{
	step->capture->renew = false;
	return begin_segment(step) &&
	    (step->capture->base = base_new(step->head, step->error)) != NULL;
}

/* Positions start from the clock, so that they grow even if the folder was lost. */
static bool
begin_line(struct step *step)
{
	struct capture *capture = step->capture;
	const struct record *unfinished = &capture->unfinished;
	const struct live *live = &step->live;
	struct record *head = step->head, before = *head;
	uint64_t now = (uint64_t)mg_unix_us();
	uint64_t began = MIN((uint64_t)live->changed_us, now);
	struct start start = { 0 };
	bool ok;

	mg_fault("archive-before-line");
	if ((int64_t)live->file_pages * live->page_size > step->order->room)
		return mg_fail(step->error, MG_STORAGE_LIMIT_EXCEEDED,
		    "the disk has no room for a copy of the database");
	*head = (struct record){ .tenant = capture->tenant,
		.flags = live->wal_mode ? 0 : RECORD_NOT_WAL,
		.cause = capture->cause,
		.page_size = live->page_size,
		.position = MAX(before.position + 1, now),
		.since = before.epoch,
		.stamp = live->stamp };
	if (!find_start(step, &start))
		return false;
	if (start.foreign) {
		head->cause = head->cause == CAUSE_FIRST ? CAUSE_FIRST : CAUSE_GAP;
		began = start.next_epoch != 0 ? start.next_epoch - 1 : now;
	} else if (unfinished->stamp == live->stamp) {
		head->cause = unfinished->cause;
		began = unfinished->epoch;
	} else {
		if (head->cause == CAUSE_REPLACED && step->order->replaced_us != 0)
			began = MAX((uint64_t)step->order->replaced_us, before.epoch + 1);
		if (start.next_epoch != 0)
			began = MIN(began, start.next_epoch - 1);
	}
	head->epoch = MAX(start.epoch != 0 ? start.epoch : began, before.epoch);
	step->result->gap = head->cause == CAUSE_GAP && unfinished->cause != CAUSE_GAP;
	capture->stage = STAGE_FOLLOWING;
	ok = begin_base(step);
	head->cause = CAUSE_NONE;
	head->since = 0;
	return ok;
}

static bool
take_frame(struct step *step, const struct frame *frame)
{
	struct capture *capture = step->capture;
	const uint8_t *old = read_for_base(step, frame->page.number);
	uint8_t *start = step->changes_end;

	if (old == NULL)
		return false;
	step->changes_end = entry_put_change(start, frame->page, old, &step->head->sum);
	step->head->work += (uint64_t)(step->changes_end - start) + WORK_PER_CHANGE;
	capture->epoch = MAX(capture->epoch, page_epoch(frame->page));
	capture->foreign = ends_foreign_commit(&capture->writing, frame);
	capture->highest_page =
	    MAX(MAX(capture->highest_page, frame->page.number), step->head->pages);
	return view_add(&capture->view, frame->page.number, step->error);
}

/* A commit that makes the database shorter takes its last pages out of the sum. */
static bool
drop_last_page(struct step *step)
{
	struct db_page page = { step->capture->highest_page--, step->head->page_size, NULL };

	if ((page.bytes = read_for_base(step, page.number)) == NULL)
		return false;
	step->head->sum -= page_sum(page);
	step->head->work += page.size;
	return true;
}

static void
take_commit(struct step *step)
{
	struct capture *capture = step->capture;
	struct record *head = step->head;

	head->position++;
	head->pages = capture->ending.pages;
	head->epoch = MAX(head->epoch, capture->epoch);
	set_wal(step, capture->view.frames, capture->ending.checksum);
	step->changes_end = entry_put_commit(step->changes_end, head->pages, head->epoch);
	capture->view.committed = capture->view.frames;
	capture->highest_page = capture->ending.pages = 0;
	if (capture->foreign)
		head->flags |= RECORD_FOREIGN;
}

static bool
caught_up(const struct step *step)
{
	const struct capture *capture = step->capture;

	return step->frames.last == 0 ||
	    (capture->view.frames <= step->head->wal_frames &&
		step->head->wal_frames >= step->frames.last);
}

/* It stops at the end of a commit if it can, since only such a record has a checksum. */
static bool
take_frames(struct step *step)
{
	struct capture *capture = step->capture;
	struct view *view = &capture->view;
	int64_t left = STEP_BYTES;

	while (!caught_up(step) && !(step->head->flags & RECORD_FOREIGN) &&
	    left > (view->frames == view->committed ? 0 : -STEP_BYTES)) {
		size_t gathered = (size_t)(step->changes_end - step->room->changes);

		if (gathered >= RECORD_FULL && !append(step))
			return false;
		left -= step->head->page_size;
		if (capture->ending.pages != 0) {
			if (!drop_last_page(step))
				return false;
		} else if (view->frames >= step->frames.last) {
			return mg_fail(
			    step->error, MG_QUERY_FAILED, "the WAL ends within a transaction");
		} else if (!frames_get(
			       &step->frames, view->frames + 1, &capture->ending, step->error) ||
		    !take_frame(step, &capture->ending)) {
			return false;
		}
		if (capture->ending.pages != 0 && capture->highest_page <= capture->ending.pages)
			take_commit(step);
	}
	return step->changes_end == step->room->changes || append(step);
}

/* Whether a new base, in place of all that is there, would free much. */
static bool
is_bulky(const struct step *step)
{
	const struct capture *capture = step->capture;
	int64_t size = database_bytes(step->head);

	return size <= step->order->room &&
	    capture->holding.bytes + capture->segment.file.size > size + size / 2 + BULKY_BYTES;
}

static bool
base_is_due(const struct step *step)
{
	const struct holding *holding = &step->capture->holding;
	const struct record *head = step->head;
	uint64_t most_work = MAX(WORK_PER_BASE * (uint64_t)database_bytes(head), LEAST_BASE_WORK);

	return holding->bases == 0 ||
	    (database_bytes(head) <= step->order->room &&
		(head->position > holding->base_position &&
		    (head->work > most_work || step->capture->renew ||
			(step->order->shed && holding->bases == 1 && is_bulky(step)) ||
			holding->base_made_us + step->order->retention_us <= mg_unix_us())));
}

/* Its segment is on the disk before it is, and the record that follows makes it count: see
 * segment_find(). */
static bool
finish_base(struct step *step)
{
	struct capture *capture = step->capture;
	struct base *base = capture->base;
	struct record *head = step->head;

	if ((head->flags & RECORD_SUMMED) && base->sum != base->state.sum) {
		base_abandon(base);
		capture->base = NULL;
		go_adrift(step);
		return true;
	}
	if (!check_unchanged(step) ||
	    !segment_sync(&capture->segment, &capture->tenant, step->error) ||
	    !base_finish(base, &step->room->block, &step->room->packer, step->error))
		return false;
	head->sum += base->sum - base->state.sum;
	head->flags |= RECORD_SUMMED;
	head->work -= base->state.work;
	free(base);
	capture->base = NULL;
	capture->segment.unsynced_name = step->prune = true;
	return append(step) && segment_sync(&capture->segment, &capture->tenant, step->error);
}

static bool
copy_some(struct step *step)
{
	uint32_t page;

	for (int64_t left = BASE_STEP_BYTES; (page = base_next(step->capture->base)) != 0;
	     left -= step->head->page_size)
		if (left <= 0 || read_for_base(step, page) == NULL)
			return left <= 0;
	return finish_base(step);
}

/* A line that has no base yet is removed. */
static bool
end_line(struct step *step)
{
	struct capture *capture = step->capture;

	if (capture->base != NULL) {
		forget(capture);
		step->prune = true;
		if (!find_head(step))
			return false;
	}
	if (capture->stage == STAGE_FOLLOWING)
		capture->cause = CAUSE_GAP;
	capture->stage = STAGE_ADRIFT;
	return true;
}

static bool
follow(struct step *step)
{
	struct capture *capture = step->capture;
	bool between;

	if ((!caught_up(step) || capture->base != NULL) && !bring_view_to_head(step))
		return false;
	step->frames.may_restart = false;
	if (!take_frames(step))
		return false;
	if (step->head->flags & RECORD_FOREIGN)
		return end_line(step);
	step->frames.may_restart = true;
	between = capture->view.frames <= step->head->wal_frames;
	if (between && capture->base == NULL && !step->order->sync && base_is_due(step) &&
	    !begin_base(step))
		return false;
	if (between && capture->base != NULL && !step->order->hurry && !copy_some(step))
		return false;
	if (between && capture->stage == STAGE_FOLLOWING && !step->order->sync &&
	    capture->segment.file.size >= SEGMENT_BYTES && !begin_segment(step))
		return false;
	return (capture->base == NULL ||
		   base_flush(
		       capture->base, &step->room->block, &step->room->packer, step->error)) &&
	    (!step->order->sync || !caught_up(step) ||
		segment_sync(&capture->segment, &capture->tenant, step->error));
}

static bool
prune(struct step *step, enum prune how)
{
	struct capture *capture = step->capture;
	int64_t oldest_us = MAX(step->order->oldest_us, 0);

	step->prune = false;
	if (!archive_prune(
		&capture->tenant, how, (uint64_t)oldest_us, &capture->holding, step->error))
		return false;
	if (capture->holding.bytes > 0) {
		capture->holding.bytes -= capture->segment.file.size;
	} else if (capture->segment.file.size > 0) {
		capture->segment.file.size = 0;
		forget(capture);
	}
	return true;
}

static bool
advance(struct step *step)
{
	struct capture *capture = step->capture;
	const struct wal_place *end = &step->order->end;

	step->frames = (struct frames){ .live = &step->live,
		.last = end->salt == step->live.salt && end->salt != 0 ? end->frames : 0,
		.buffer = step->room->frames,
		.may_restart = true };
	if (capture->stage == STAGE_CHECKING && (!has_same_file(step) || !has_head(step)))
		forget(capture);
	if (capture->stage == STAGE_FOLLOWING &&
	    !segment_check(&capture->segment, &capture->tenant, step->error)) {
		log_event("archive-damaged", "%s", step->error->message);
		step->result->lost = true;
		forget(capture);
	}
	if (capture->stage == STAGE_UNREAD) {
		step->checkpointed = false;
		if (!find_head(step))
			return false;
		step->prune = true;
	}
	return (capture->stage != STAGE_FOLLOWING || look_for_strangers(step)) &&
	    (!step->prune || prune(step, PRUNE_EXPIRED)) &&
	    (capture->stage != STAGE_CHECKING || check_some(step)) &&
	    (capture->stage != STAGE_ADRIFT || begin_line(step)) &&
	    (capture->stage != STAGE_FOLLOWING || follow(step));
}

static bool
check_not_lost(struct step *step)
{
	return !mg_database_is_lost(step->order->folder) ||
	    mg_fail(step->error, MG_QUERY_FAILED, MG_DATABASE_LOST);
}

static bool
run(struct step *step)
{
	const struct capture_order *order = step->order;
	struct capture *capture = step->capture;
	bool ok;

	capture->renew |= order->renew;
	if (order->start_over || order->away)
		forget(capture);
	if (order->shed && !prune(step, order->keep_last ? PRUNE_OLDEST_OF_TWO : PRUNE_OLDEST))
		return false;
	if (order->away)
		return prune(step, PRUNE_EXPIRED) &&
		    (capture->holding.changed_us > order->oldest_us || prune(step, PRUNE_ALL));
	ok = live_open(&step->live, order->folder, step->error) &&
	    (step->live.page_size == 0 ? check_not_lost(step) : advance(step));
	live_close(&step->live);
	return ok && (!step->prune || prune(step, PRUNE_EXPIRED));
}

/* When the first base is no longer needed, or the last is so old that a new one must let it go. */
static int64_t
due_us(const struct step *step)
{
	const struct holding *holding = &step->capture->holding;
	int64_t from_us = INT64_MAX / 2;

	if (holding->bases > 1)
		from_us = (int64_t)MIN(holding->second_epoch, (uint64_t)from_us);
	if (step->order->away && holding->bytes > 0)
		from_us = MIN(from_us, holding->changed_us);
	else if (holding->bases > 0 && step->head->position > holding->base_position)
		from_us = MIN(from_us, holding->base_made_us);
	return from_us == INT64_MAX / 2 ? 0 : from_us + step->order->retention_us;
}

void
capture_step(struct capture *capture, struct capture_room *room, const struct capture_order *order,
    struct capture_result *result)
{
	struct step step = { .capture = capture,
		.room = room,
		.order = order,
		.result = result,
		.error = &(struct mg_error){ 0 },
		.head = &capture->head,
		.changes_end = room->changes,
		.checkpointed = order->checkpointed,
		.prune = order->prune };
	const struct record *head = &capture->head;
	bool empty;

	*result = (struct capture_result){ 0 };
	room->block.length = 0;
	if (!run(&step)) {
		result->error = *step.error;
		forget(capture);
	}
	empty = result->error.code == MG_OK && step.live.page_size == 0;
	result->checking = capture->stage == STAGE_CHECKING;
	result->caught_up = empty || (capture->stage == STAGE_FOLLOWING && caught_up(&step));
	result->has_base = empty ||
	    (capture->stage == STAGE_FOLLOWING && (head->flags & RECORD_SUMMED) &&
		capture->holding.bases > 0);
	result->bytes = capture->holding.bytes + capture->segment.file.size;
	if (result->checking)
		result->unread = (int64_t)(head->pages - capture->checked_pages) * head->page_size;
	if (capture->base != NULL) {
		result->unread = 1 +
		    (int64_t)(capture->base->state.pages - capture->base->copied) * head->page_size;
		result->bytes += capture->base->size;
	}
	result->least = order->keep_last && capture->holding.bases < 2 &&
	    (capture->base != NULL || !is_bulky(&step));
	result->due_us = due_us(&step);
}
