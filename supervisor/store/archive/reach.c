#include "supervisor/store/archive/reach.h"

#include <inttypes.h>

#include "shm/clock.h"
#include "supervisor/store/archive/locate.h"
#include "supervisor/store/archive/rebuild.h"

bool
archive_begins_line(const struct archive_source *source, const struct archive_file *file)
{
	struct record first;

	return archive_first_record(source, file, &first, &(struct mg_error){ 0 }) &&
	    first.cause != CAUSE_NONE;
}

bool
archive_base_follows(const struct archive_source *source, const struct archive_file *base)
{
	struct record first;

	return archive_first_record(source, base, &first, &(struct mg_error){ 0 }) &&
	    first.cause == CAUSE_NONE;
}

bool
archive_check_time(const struct archive_source *source, uint64_t epoch, struct mg_error *error)
{
	ARCHIVE_AUTO_FILES files = { 0 };
	struct location latest, present, wanted;
	struct mg_error left_to_rebuild;
	uint64_t now_us;

	if (!source->list(source, &files, error))
		return false;
	if (!archive_locate(source, &files, ARCHIVE_LATEST, &latest, &left_to_rebuild) ||
	    latest.epoch <= (now_us = (uint64_t)mg_unix_us()) || epoch > now_us ||
	    !archive_locate(source, &files, epoch, &wanted, &left_to_rebuild) ||
	    !archive_locate(source, &files, now_us, &present, &left_to_rebuild))
		return true;
	return wanted.epoch == epoch || wanted.position != present.position ||
	    mg_fail(error, MG_INVALID_QUERY_OPTIONS,
		"the server's clock was set back, so the history after epoch %" PRIu64
		" cannot be found by its time; name an epoch or a query",
		wanted.epoch);
}

static void
add_gap(struct archive_reach *reach, struct archive_gap gap)
{
	if (reach->gap_count == ARCHIVE_MOST_GAPS)
		memmove(reach->gaps, reach->gaps + 1, --reach->gap_count * sizeof gap);
	reach->gaps[reach->gap_count++] = gap;
}

bool
archive_reach(
    const struct archive_source *source, struct archive_reach *reach, struct mg_error *error)
{
	ARCHIVE_AUTO_FILES files = { 0 };
	struct location latest = { 0 };
	struct mg_error problem;
	struct record first;

	*reach = (struct archive_reach){ 0 };
	if (!source->list(source, &files, error))
		return false;
	for (size_t i = 0; i < files.count; i++) {
		const struct archive_file *file = &files.all[i];

		reach->bytes += file->size;
		if (!file->base)
			reach->segments++;
		else if (reach->bases++ == 0)
			reach->oldest = file->epoch;
		else if (!archive_first_record(source, file, &first, error))
			return false;
		else if (first.cause == CAUSE_GAP)
			add_gap(reach, (struct archive_gap){ first.since, file->epoch });
		else if (first.cause == CAUSE_FIRST &&
		    !archive_locate(source, &files, file->epoch - 1, &latest, &problem) &&
		    problem.code == MG_INVALID_QUERY_OPTIONS)
			add_gap(reach, (struct archive_gap){ latest.epoch, file->epoch });
	}
	if (reach->bases == 0)
		return true;
	if (!archive_locate(source, &files, ARCHIVE_LATEST, &latest, error))
		return false;
	reach->newest = latest.epoch;
	return true;
}
