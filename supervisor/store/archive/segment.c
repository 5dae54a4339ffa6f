#include "supervisor/store/archive/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"
#include "protocol/system/file.h"
#include "supervisor/base/log.h"

/* The first and the last record that end a transaction. */
struct ends {
	struct record first, last;
	int64_t size; /* up to the end of the last; 0 if there is none */
	bool damaged; /* the rest was synced for a checkpoint, so no crash has torn it */
};

static bool
find_ends(const struct archive_source *source, const struct archive_file *file, struct ends *ends,
    struct mg_error *error)
{
	AUTO_READER reader = { 0 };

	*ends = (struct ends){ 0 };
	if (!archive_reader_open(&reader, source, file, error))
		return false;
	for (enum reading found; (found = archive_reader_next(&reader, error)) != READ_END;) {
		if (found != READ_RECORD || !archive_reader_check(&reader, error)) {
			ends->damaged = reader.damaged &&
			    archive_reader_finds_checkpoint(
				&reader, ends->size > 0 ? ends->last.position : file->position);
			return reader.damaged;
		}
		if (reader.record.flags & RECORD_OPEN)
			continue;
		if (ends->size == 0)
			ends->first = reader.record;
		ends->last = reader.record;
		ends->size = reader.next;
	}
	return true;
}

static bool
cut(const struct mg_id *tenant, const struct archive_file *file, int64_t size,
    struct mg_error *error)
{
	struct archive_path path = archive_path(tenant, file->name);

	return (size > 0 ? truncate(path.text, size) : unlink(path.text)) == 0 ||
	    mg_fail_errno(error, "could not cut %s", path.text);
}

enum tail
segment_find(struct segment *segment, const struct mg_id *tenant, struct record *head,
    struct mg_error *error)
{
	struct archive_source source = archive_in_folder(MG_DIR_ARCHIVE, tenant);
	ARCHIVE_AUTO_FILES files = { 0 };
	struct ends ends = { 0 };

	*segment = (struct segment){ 0 };
	if (!source.list(&source, &files, error))
		return TAIL_ERROR;
	for (size_t i = files.count; i-- > 0;) {
		const struct archive_file *file = &files.all[i];

		if (!file->base && !find_ends(&source, file, &ends, error))
			return TAIL_ERROR;
		if (file->base || ends.damaged) {
			if (!file->base)
				log_event("archive-damaged", "%s", error->message);
			*head = !file->base && ends.size > 0
			    ? ends.last
			    : (struct record){ .position = file->position, .epoch = file->epoch };
			return TAIL_DAMAGE;
		}
		if (ends.last.flags & RECORD_SUMMED) {
			*head = ends.last;
			*segment = (struct segment){ *file, ends.size, true, true };
			segment->file.size = ends.size;
			return ends.size == file->size || cut(tenant, file, ends.size, error)
			    ? TAIL_END
			    : TAIL_ERROR;
		}
		/* Its base may have got its name just before a crash, but nobody was told of it. */
		if (ends.first.cause != CAUSE_NONE && i > 0 &&
		    file[-1].position == file->position && !cut(tenant, &file[-1], 0, error))
			return TAIL_ERROR;
		if (!cut(tenant, file, 0, error))
			return TAIL_ERROR;
		if (ends.first.cause != CAUSE_NONE) {
			*head = ends.first;
			return TAIL_UNFINISHED;
		}
	}
	return TAIL_NOTHING;
}

static bool
make_folder(const char *path, const char *parent, struct mg_error *error)
{
	return (mkdir(path, 0700) == 0 ? mg_folder_sync(parent) : errno == EEXIST) ||
	    mg_fail_errno(error, "could not make the folder %s", path);
}

bool
segment_begin(struct segment *segment, const struct record *state, struct mg_error *error)
{
	struct archive_file file = archive_file_at(state->position, state->epoch, false);
	struct archive_path path = archive_path(&state->tenant, file.name);
	MG_AUTO_FD fd = -1;

	if (!segment_sync(segment, &state->tenant, error) ||
	    !make_folder(MG_DIR_ARCHIVE, ".", error) ||
	    !make_folder(archive_path(&state->tenant, "").text, MG_DIR_ARCHIVE, error))
		return false;
	fd = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd == -1)
		return mg_fail_errno(error, "could not make %s", path.text);
	*segment = (struct segment){ .file = file, .unsynced_name = true };
	return true;
}

bool
segment_append(struct segment *segment, struct packer *packer, const struct record *record,
    const void *raw, size_t length, struct mg_error *error)
{
	struct archive_path path = archive_path(&record->tenant, segment->file.name);
	size_t packed = record_pack(packer->zstd, *record, raw, length, packer->bytes);
	MG_AUTO_FD fd = packed > 0 ? open(path.text, O_WRONLY | O_CLOEXEC) : -1;

	if (mg_fault("archive-append")) {
		errno = EIO;
	} else if (fd != -1 &&
	    mg_file_write(fd, packer->bytes, packed, (uint64_t)segment->file.size)) {
		segment->file.size += (int64_t)packed;
		segment->unsynced = true;
		return true;
	}
	return mg_fail_errno(error, "could not write %s", path.text);
}

bool
segment_check(const struct segment *segment, const struct mg_id *tenant, struct mg_error *error)
{
	struct archive_path path = archive_path(tenant, segment->file.name);
	struct stat status;

	if (stat(path.text, &status) == -1)
		return mg_fail_errno(error, "could not find %s", path.text);
	return status.st_size == segment->file.size ||
	    mg_fail(error, MG_QUERY_FAILED, "another program has changed %s", path.text);
}

bool
segment_sync(struct segment *segment, const struct mg_id *tenant, struct mg_error *error)
{
	struct archive_path path = archive_path(tenant, segment->file.name);
	MG_AUTO_FD fd = -1;

	if (!segment->unsynced)
		return true;
	if ((fd = open(path.text, O_WRONLY | O_CLOEXEC)) == -1 || fdatasync(fd) == -1 ||
	    (segment->unsynced_name && !mg_folder_sync(archive_path(tenant, "").text))) {
		mg_fail_errno(error, "could not sync %s", path.text);
		cut(tenant, &segment->file, segment->synced, &(struct mg_error){ 0 });
		return false;
	}
	segment->synced = segment->file.size;
	segment->unsynced = segment->unsynced_name = false;
	return true;
}
