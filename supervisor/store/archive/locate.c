/* Several states can have one epoch: a commit, and then those that write none, such as a vacuum.
 * The epoch itself means the first of them, and any later time the last. */
#include "supervisor/store/archive/locate.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "supervisor/store/archive/pages.h"
#include "supervisor/store/archive/rebuild.h"

struct moment {
	char text[64];
};

static struct moment
moment_of(uint64_t epoch)
{
	time_t seconds = (time_t)(epoch / 1000000);
	char time[32] = "";
	struct moment moment;
	struct tm parts;

	if (gmtime_r(&seconds, &parts) != NULL)
		strftime(time, sizeof time, "%FT%TZ", &parts);
	snprintf(moment.text, sizeof moment.text, "%s (epoch %" PRIu64 ")", time, epoch);
	return moment;
}

bool
archive_first_record(const struct archive_source *source, const struct archive_file *file,
    struct record *out, struct mg_error *error)
{
	AUTO_READER reader = { 0 };

	if (!archive_reader_open(&reader, source, file, error) ||
	    archive_reader_next(&reader, error) != READ_RECORD)
		return false;
	*out = reader.record;
	return true;
}

/* A gap begins wherever the line before it ends, so nothing can be missing there. */
bool
archive_check_next(const struct archive_source *source, const struct record *state,
    const struct record *next, struct mg_error *error)
{
	return (next->cause == CAUSE_NONE ? next->position == state->position
					  : next->since <= state->epoch) ||
	    archive_missing(source, archive_file_at(state->position, state->epoch, false), error);
}

/* Moves the state on to the last commit up to the epoch. Sets "passed" if there is a later one, or
 * if it is the epoch's own. */
static bool
walk_record(struct archive_reader *reader, uint64_t epoch, struct record *state, bool *passed,
    struct mg_error *error)
{
	const uint8_t *bytes = archive_reader_payload(reader, error);
	struct entries entries = { bytes, bytes, reader->record.page_size };
	struct entry entry;

	if (bytes == NULL)
		return false;
	for (entries.end += reader->record.raw; !*passed && entries.next < entries.end;) {
		if (!entry_take(&entries, &entry) ||
		    (entry.page != 0 && !entry_apply(&entries, entry.page, NULL, NULL)))
			return archive_reader_fail(reader, "a record is malformed", error);
		if (entry.page != 0)
			continue;
		*passed = entry.epoch >= epoch;
		if (entry.epoch > epoch)
			break;
		state->position++;
		state->epoch = entry.epoch;
		state->pages = entry.pages;
	}
	return true;
}

/* The last segment may be growing meanwhile. */
static bool
walk(const struct archive_source *source, const struct archive_file *file, bool last,
    uint64_t epoch, struct record *state, bool *passed, struct mg_error *error)
{
	AUTO_READER reader = { 0 };
	enum reading found = READ_END;

	if (!archive_reader_open(&reader, source, file, error) ||
	    archive_reader_next(&reader, error) != READ_RECORD)
		return false;
	*state = reader.record;
	while (!*passed && (found = archive_reader_next(&reader, error)) == READ_RECORD)
		if (reader.record.epoch < epoch)
			*state = reader.record;
		else if (!walk_record(&reader, epoch, state, passed, error))
			return false;
	return found != READ_FAILED && (found != READ_CUT || last);
}

/* The first segment from this index on that has a record, or NULL. */
static const struct archive_file *
next_segment(const struct archive_files *files, size_t index)
{
	for (; index < files->count; index++)
		if (!files->all[index].base &&
		    (index + 1 < files->count ||
			files->all[index].size >= (int64_t)sizeof(struct record)))
			return &files->all[index];
	return NULL;
}

/* A tenant's first line on a node follows the history that came with it, if that has the commit by
 * which the line's base is named. */
static bool
is_gap(const struct archive_file *next, const struct record *first, const struct record *state)
{
	struct archive_file base;

	return first->cause == CAUSE_GAP ||
	    (first->cause == CAUSE_FIRST &&
		!(archive_file_parse(next[-1].name, &base) && base.base &&
		    base.epoch <= state->epoch));
}

/* The state is the last of its segment, and the epoch is later. */
static bool
check_lasted(const struct archive_source *source, const struct archive_file *next,
    const struct record *state, struct mg_error *error)
{
	struct record first;

	if (next == NULL)
		return true;
	if (!archive_first_record(source, next, &first, error) ||
	    !archive_check_next(source, state, &first, error))
		return false;
	return !is_gap(next, &first, state) ||
	    mg_fail(error, MG_INVALID_QUERY_OPTIONS, "the history has a gap from %s to %s",
		moment_of(state->epoch).text, moment_of(first.epoch).text);
}

static bool
refuse_early(
    const struct archive_source *source, const struct archive_files *files, struct mg_error *error)
{
	for (size_t i = 0; i < files->count; i++)
		if (files->all[i].base)
			return mg_fail(error, MG_INVALID_QUERY_OPTIONS,
			    "the history goes back only to %s",
			    moment_of(files->all[i].epoch).text);
	if (files->count > 0)
		return archive_missing(
		    source, archive_file_at(files->all->position, files->all->epoch, true), error);
	return mg_fail(error, MG_INVALID_QUERY_OPTIONS, "the tenant has no history yet");
}

bool
archive_locate(const struct archive_source *source, const struct archive_files *files,
    uint64_t epoch, struct location *out, struct mg_error *error)
{
	const struct archive_file *base = NULL, *segment = NULL, *next = NULL, *file;
	struct record state = { 0 };
	bool passed = false, ok = true;

	for (size_t i = 0; i < files->count; i++)
		if (files->all[i].base && files->all[i].epoch <= epoch &&
		    (base == NULL || base->epoch < epoch))
			base = &files->all[i];
	/* 0 is the epoch of a database before its first commit. */
	if (epoch == 0 && files->count > 0 && files->all->base &&
	    archive_first_record(source, files->all, &state, error) && state.cause == CAUSE_FIRST &&
	    state.epoch == files->all->epoch) {
		base = files->all;
		epoch = base->epoch;
	}
	if (base == NULL)
		return refuse_early(source, files, error);
	for (file = next_segment(files, 0); file != NULL && file->epoch < epoch; file = next) {
		segment = file;
		next = next_segment(files, (size_t)(file - files->all) + 1);
	}
	if (segment != NULL && (segment > base || base->epoch == epoch))
		ok = walk(source, segment, next == NULL, epoch, &state, &passed, error);
	for (out->base = 0; !files->all[out->base].base;)
		out->base++;
	if (base->epoch == epoch
		? !ok || state.epoch != epoch || state.position < files->all[out->base].position
		: segment == NULL || segment < base) {
		/* The base itself, whatever is wrong with the segment before it. */
		error->code = MG_OK;
		next = next_segment(files, (size_t)(base - files->all));
		if (base->epoch < epoch && (next == NULL || next->position != base->position))
			return archive_missing(
			    source, archive_file_at(base->position, base->epoch, false), error);
		if (!archive_first_record(source, base, &state, error))
			return false;
		state.epoch = base->epoch;
	} else if (!ok || (!passed && !check_lasted(source, next, &state, error))) {
		out->epoch = state.epoch;
		return false;
	}
	for (size_t i = 0; i < files->count && files->all[i].position <= state.position; i++)
		if (files->all[i].base)
			out->base = i;
	out->position = state.position;
	out->epoch = state.epoch;
	out->size = (int64_t)state.pages * state.page_size;
	return true;
}
