#include "supervisor/store/archive/rebuild.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "protocol/system/thread.h"
#include "supervisor/store/archive/base.h"
#include "supervisor/store/archive/image.h"
#include "supervisor/store/archive/locate.h"
#include "supervisor/store/archive/pages.h"

#define MOST_THREADS 4
#define BYTES_PER_THREAD (4 << 20) /* of a base */
#define MOST_PAGES_PER_WRITE 256

/* Threads unpack a base together. Each reads every header, and claims some of the records. */
struct unpacking {
	const struct archive_reader *reader;
	struct archive_rebuild *job;
	int fd; /* -1 to write nothing */
	uint64_t epoch; /* it must have no later commit */
	_Atomic int64_t claimed; /* the offset behind the last record that was claimed */
	_Atomic uint64_t sum, pages;
	atomic_bool failed;
	struct mg_error error; /* the first thread's to fail */
};

static bool
goes_on(struct archive_rebuild *job, const struct archive_reader *reader, struct mg_error *error)
{
	job->done_bytes += reader->next - reader->offset;
	return !job->stop || mg_fail(error, MG_QUERY_CANCELLED, "the rebuild was stopped");
}

static bool
fail_output(struct mg_error *error)
{
	return mg_fail_errno(error, "could not write the rebuilt database");
}

/* The disk gets the pages at once, so that the caller's sync has little left to do. */
static bool
write_pages(int fd, const struct iovec *pages, int count, uint32_t first)
{
	off_t offset = (off_t)((first - 1) * pages->iov_len);
	ssize_t length = (ssize_t)pages->iov_len * count;

	errno = ENOSPC; /* for a short write */
	if (pwritev(fd, pages, count, offset) != length)
		return false;
	if (count > 1)
		sync_file_range(fd, offset, length, SYNC_FILE_RANGE_WRITE);
	return true;
}

static bool
unpack_record(struct unpacking *all, struct archive_reader *reader, struct mg_error *error)
{
	const struct record *record = &reader->record, *state = &all->reader->record;
	const size_t stride = sizeof(struct base_entry) + state->page_size;
	const uint8_t *bytes = archive_reader_payload(reader, error);
	struct iovec run[MOST_PAGES_PER_WRITE];
	uint32_t first = 0, count = 0;
	struct base_entry entry;
	uint64_t sum = 0;

	if (bytes == NULL)
		return false;
	if (record->raw % stride != 0)
		return archive_reader_fail(reader, "a record is malformed", error);
	for (size_t at = 0; at < record->raw; at += stride) {
		struct db_page page = { 0, state->page_size, bytes + at + sizeof entry };

		memcpy(&entry, bytes + at, sizeof entry);
		if (entry.page == 0 || entry.page > state->pages)
			return archive_reader_fail(reader, "a record is malformed", error);
		page.number = entry.page;
		sum += page_sum(page);
		/* A line is dated by its file, whose clock is coarse and can be set back. */
		if (state->cause != CAUSE_REPLACED && page_epoch(page) > all->epoch)
			return mg_fail(error, MG_INVALID_QUERY_OPTIONS,
			    "the history has a gap there, which ends at epoch %" PRIu64,
			    page_epoch(page));
		if (count > 0 && (entry.page != first + count || count == MOST_PAGES_PER_WRITE)) {
			if (!write_pages(all->fd, run, (int)count, first))
				return fail_output(error);
			count = 0;
		}
		first = count == 0 ? entry.page : first;
		if (all->fd != -1)
			run[count++] = (struct iovec){ (void *)page.bytes, page.size };
	}
	all->pages += record->raw / stride;
	/* The last record has the sum of them all, which leaves 0. */
	all->sum += sum - (record->flags & RECORD_SUMMED ? record->sum : 0);
	return count == 0 || write_pages(all->fd, run, (int)count, first) || fail_output(error);
}

static void *
unpack_some(void *arg)
{
	struct unpacking *all = arg;
	enum reading found = READ_END;
	AUTO_READER reader = { 0 };
	struct mg_error error;
	bool ok = archive_reader_share(&reader, all->reader, &error);

	while (
	    ok && !all->failed && (found = archive_reader_next(&reader, &error)) == READ_RECORD) {
		int64_t offset = reader.offset;

		if (atomic_compare_exchange_strong(&all->claimed, &offset, reader.next))
			ok = unpack_record(all, &reader, &error) &&
			    goes_on(all->job, &reader, &error);
	}
	if ((!ok || found == READ_FAILED || found == READ_CUT) &&
	    !atomic_exchange(&all->failed, true))
		all->error = error;
	return NULL;
}

/* Leaves the reader at the base's last record. */
static bool
unpack_base(
    struct archive_reader *reader, struct archive_rebuild *job, int fd, struct mg_error *error)
{
	struct unpacking all = { .reader = reader,
		.job = job,
		.fd = fd,
		.epoch = fd != -1 ? job->epoch : ARCHIVE_LATEST };
	enum reading found;

	do
		found = archive_reader_next(reader, error);
	while (found == READ_RECORD && (reader->record.flags & RECORD_OPEN));
	if (found != READ_RECORD)
		return found == READ_END && archive_reader_fail(reader, "it is cut short", error);
	mg_threads_work(
	    MIN(reader->file.size / BYTES_PER_THREAD + 1, MOST_THREADS), unpack_some, &all);
	if (all.failed) {
		*error = all.error;
		return false;
	}
	return (all.sum == 0 && all.pages == reader->record.pages) ||
	    archive_reader_fail(
		reader, "its pages do not add up to the database's checksum", error);
}

/* Applies the record's commits, as far as the target. */
static bool
apply_record(struct archive_reader *reader, struct image *image, struct record *state,
    uint64_t target, struct mg_error *error)
{
	const struct record *record = &reader->record;
	const uint8_t *bytes = archive_reader_payload(reader, error);
	struct entries entries = { bytes, bytes, image->page_size };
	struct entry entry;
	uint8_t *page;

	if (bytes == NULL)
		return false;
	for (entries.end += record->raw; entries.next < entries.end;) {
		if (state->position == target)
			return true;
		if (!entry_take(&entries, &entry))
			return archive_reader_fail(reader, "a record is malformed", error);
		if (entry.page == 0) {
			state->position++;
			state->epoch = entry.epoch;
			if (!image_resize(image, entry.pages))
				return fail_output(error);
		} else if ((page = image_page(image, entry.page)) == NULL) {
			return fail_output(error);
		} else if (!entry_apply(&entries, entry.page, page, &image->sum)) {
			return archive_reader_fail(reader, "a record is malformed", error);
		}
	}
	return (record->position == state->position && record->page_size == image->page_size &&
		   ((record->flags & (RECORD_SUMMED | RECORD_OPEN)) != RECORD_SUMMED ||
		       record->sum == image->sum)) ||
	    archive_reader_fail(
		reader, "its commits do not add up to the database's checksum", error);
}

/* Reads a segment's first record, which must be of this state. */
static bool
open_next(struct archive_reader *reader, const struct archive_source *source,
    const struct archive_file *file, const struct record *state, struct mg_error *error)
{
	return archive_reader_open(reader, source, file, error) &&
	    archive_reader_next(reader, error) == READ_RECORD &&
	    (file->position == state->position ||
		(archive_check_next(source, state, &reader->record, error) &&
		    archive_missing(
			source, archive_file_at(file->position, file->epoch, true), error)));
}

static bool
apply_segments(const struct archive_source *source, const struct archive_files *files,
    const struct location *target, struct archive_reader *reader, struct archive_rebuild *job,
    struct mg_error *error)
{
	struct record state = reader->record;
	__attribute__((cleanup(image_free))) struct image image = { .fd = job->fd,
		.page_size = state.page_size,
		.pages = state.pages,
		.likely_bytes = target->size,
		.sum = state.sum };

	for (size_t i = target->base + 1; state.position < target->position; i++) {
		enum reading found = READ_END;

		if (i == files->count)
			return archive_missing(
			    source, archive_file_at(state.position, state.epoch, false), error);
		if (!open_next(reader, source, &files->all[i], &state, error))
			return false;
		while (state.position < target->position &&
		    (found = archive_reader_next(reader, error)) == READ_RECORD)
			if (!apply_record(reader, &image, &state, target->position, error) ||
			    !goes_on(job, reader, error))
				return false;
		if (found == READ_FAILED || found == READ_CUT)
			return false;
	}
	job->found_epoch = target->epoch;
	job->size = (int64_t)image.pages * image.page_size;
	return image_flush(&image) || fail_output(error);
}

bool
archive_rebuild(
    const struct archive_source *source, struct archive_rebuild *job, struct mg_error *error)
{
	ARCHIVE_AUTO_FILES files = { 0 };
	AUTO_READER reader = { 0 };
	struct location target;
	int64_t total;

	if (!source->list(source, &files, error) ||
	    !archive_locate(source, &files, job->epoch, &target, error))
		return false;
	total = files.all[target.base].size;
	for (size_t i = target.base + 1; i < files.count && files.all[i].position < target.position;
	     i++)
		total += files.all[i].size;
	job->done_bytes = 0;
	job->total_bytes = total;
	if (!archive_reader_open(&reader, source, &files.all[target.base], error) ||
	    !unpack_base(&reader, job, job->fd, error) ||
	    !apply_segments(source, &files, &target, &reader, job, error))
		return false;
	job->done_bytes = total;
	return true;
}

bool
archive_rebuild_size(
    const struct archive_source *source, uint64_t epoch, int64_t *out, struct mg_error *error)
{
	ARCHIVE_AUTO_FILES files = { 0 };
	struct location target;

	if (!source->list(source, &files, error) ||
	    !archive_locate(source, &files, epoch, &target, error))
		return false;
	*out = target.size;
	return true;
}

/* "based" says whether a base of this line has come before. A line whose base was never finished
 * has no record with a sum. */
static bool
check_segment(struct archive_reader *reader, bool last, bool based, struct record *state,
    struct archive_rebuild *job, struct mg_error *error)
{
	enum reading found;

	while ((found = archive_reader_next(reader, error)) == READ_RECORD) {
		const struct record *record = &reader->record;

		if (reader->offset == 0 && state->position != 0 &&
		    !archive_check_next(reader->source, state, record, error))
			return false;
		if (!based && (record->flags & RECORD_SUMMED))
			return archive_missing(reader->source,
			    archive_file_at(reader->file.position, reader->file.epoch, true),
			    error);
		if (!archive_reader_check(reader, error) || !goes_on(job, reader, error))
			return false;
		*state = *record;
	}
	return found == READ_END || (found == READ_CUT && last);
}

bool
archive_check(
    const struct archive_source *source, struct archive_rebuild *job, struct mg_error *error)
{
	ARCHIVE_AUTO_FILES files = { 0 };
	AUTO_READER reader = { 0 };
	struct record state = { 0 };
	uint64_t based_at = 0; /* the position that the last base leads to */
	int64_t total = 0;

	if (!source->list(source, &files, error))
		return false;
	for (size_t i = 0; i < files.count; i++)
		total += files.all[i].size;
	job->done_bytes = 0;
	job->total_bytes = total;
	for (size_t i = 0; i < files.count; i++) {
		const struct archive_file *file = &files.all[i];
		bool last = i + 1 == files.count, based = file->position == based_at;

		if (!archive_reader_open(&reader, source, file, error))
			return false;
		if (file->base && (last || file[1].position != file->position))
			return archive_missing(
			    source, archive_file_at(file->position, file->epoch, false), error);
		if (file->base ? !unpack_base(&reader, job, -1, error)
			       : !check_segment(&reader, last, based, &state, job, error))
			return false;
		if (file->base || based)
			based_at = file->base ? file->position : state.position;
	}
	return true;
}
