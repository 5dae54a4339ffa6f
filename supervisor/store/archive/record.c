#include "supervisor/store/archive/record.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define MAGIC "MGAR"
#define VERSION 1
#define LEVEL 1
#define LEAST_READ 32768

uint64_t
record_checksum(const void *bytes, size_t length)
{
	static const unsigned char key[crypto_shorthash_KEYBYTES];
	uint64_t sum;

	crypto_shorthash((unsigned char *)&sum, bytes, length, key);
	return sum;
}

bool
page_size_valid(uint32_t size)
{
	return size >= 512 && size <= LARGEST_PAGE && powerof2(size);
}

size_t
record_pack(ZSTD_CCtx *zstd, struct record record, const void *raw, size_t length, void *out)
{
	char *payload = (char *)out + sizeof record;
	size_t stored = length == 0 ? 0
				    : ZSTD_compressCCtx(zstd, payload,
					  RECORD_MOST_BYTES - sizeof record, raw, length, LEVEL);

	if (ZSTD_isError(stored))
		return 0;
	memcpy(record.magic, MAGIC, sizeof record.magic);
	record.version = VERSION;
	record.stored = (uint32_t)stored;
	record.raw = (uint32_t)length;
	record.payload_check = record_checksum(payload, stored);
	record.check = record_checksum(&record, offsetof(struct record, check));
	memcpy(out, &record, sizeof record);
	return sizeof record + stored;
}

bool
archive_reader_fail(struct archive_reader *reader, const char *what, struct mg_error *error)
{
	reader->damaged = true;
	return mg_fail(error, MG_QUERY_FAILED,
	    "the archive's file %s/%s is damaged at byte %" PRId64 ": %s",
	    mg_id_format(&reader->source->tenant).text, reader->file.name, reader->offset, what);
}

/* Takes over the descriptor. */
static bool
begin(struct archive_reader *reader, const struct archive_source *source,
    const struct archive_file *file, int fd, struct mg_error *error)
{
	if (reader->source != NULL)
		close(reader->fd);
	reader->source = source;
	reader->file = *file;
	reader->fd = fd;
	reader->offset = reader->next = reader->window_length = 0;
	reader->damaged = false;
	if (reader->window == NULL)
		reader->window = malloc(RECORD_MOST_BYTES);
	return reader->window != NULL || mg_fail_errno(error, "could not read the archive");
}

bool
archive_reader_open(struct archive_reader *reader, const struct archive_source *source,
    const struct archive_file *file, struct mg_error *error)
{
	int fd = source->open(source, file, error);

	return fd != -1 && begin(reader, source, file, fd, error);
}

bool
archive_reader_share(
    struct archive_reader *reader, const struct archive_reader *other, struct mg_error *error)
{
	int fd = fcntl(other->fd, F_DUPFD_CLOEXEC, 0);

	return fd != -1 ? begin(reader, other->source, &other->file, fd, error)
			: mg_fail_errno(error, "could not read the archive");
}

static const uint8_t *
fetch(struct archive_reader *reader, int64_t offset, int64_t length, struct mg_error *error)
{
	if (offset < reader->window_offset ||
	    offset + length > reader->window_offset + reader->window_length) {
		reader->window_offset = offset;
		reader->window_length =
		    pread(reader->fd, reader->window, (size_t)MAX(length, LEAST_READ), offset);
	}
	if (reader->window_length == -1)
		mg_fail_errno(error, "could not read the archive's file %s/%s",
		    mg_id_format(&reader->source->tenant).text, reader->file.name);
	else if (reader->window_length < length)
		archive_reader_fail(reader, "it is cut short", error);
	else
		return reader->window + (offset - reader->window_offset);
	return NULL;
}

static bool
is_sound(const struct record *record)
{
	return memcmp(record->magic, MAGIC, sizeof record->magic) == 0 &&
	    record->check == record_checksum(record, offsetof(struct record, check));
}

static bool
check_header(struct archive_reader *reader, struct mg_error *error)
{
	const struct record *record = &reader->record;

	if (!is_sound(record))
		return archive_reader_fail(reader, "a header's checksum is wrong", error);
	if (record->version != VERSION)
		return mg_fail(error, MG_QUERY_FAILED,
		    "the archive's file %s/%s has format version %d, and this Mudguard reads %d; upgrade it",
		    mg_id_format(&reader->source->tenant).text, reader->file.name, record->version,
		    VERSION);
	if (!mg_id_equal(&record->tenant, &reader->source->tenant) ||
	    reader->file.base != ((record->flags & RECORD_OF_BASE) != 0) ||
	    ((reader->offset == 0 || reader->file.base) &&
		record->position != reader->file.position))
		return archive_reader_fail(reader, "it holds the records of another file", error);
	return (record->raw <= RECORD_MOST_RAW && (record->raw == 0) == (record->stored == 0) &&
		   record->stored <= RECORD_MOST_BYTES - sizeof *record &&
		   page_size_valid(record->page_size)) ||
	    archive_reader_fail(reader, "a header has an impossible size", error);
}

enum reading
archive_reader_next(struct archive_reader *reader, struct mg_error *error)
{
	int64_t left = reader->file.size - reader->next - (int64_t)sizeof reader->record;
	const uint8_t *bytes;

	reader->offset = reader->next;
	if (reader->offset == reader->file.size && reader->offset > 0)
		return READ_END;
	if (left >= 0) {
		if ((bytes = fetch(reader, reader->offset, sizeof reader->record, error)) == NULL)
			return READ_FAILED;
		memcpy(&reader->record, bytes, sizeof reader->record);
		if (!check_header(reader, error))
			return READ_FAILED;
	}
	if (left < 0 || left < reader->record.stored) {
		archive_reader_fail(reader, "it is cut short", error);
		return READ_CUT;
	}
	reader->next += (int64_t)sizeof reader->record + reader->record.stored;
	return READ_RECORD;
}

static const uint8_t *
stored_payload(struct archive_reader *reader, struct mg_error *error)
{
	const struct record *record = &reader->record;
	const uint8_t *bytes = fetch(reader, reader->next - record->stored, record->stored, error);

	if (bytes == NULL || record_checksum(bytes, record->stored) == record->payload_check)
		return bytes;
	archive_reader_fail(reader, "a record's checksum is wrong", error);
	return NULL;
}

bool
archive_reader_check(struct archive_reader *reader, struct mg_error *error)
{
	return stored_payload(reader, error) != NULL;
}

const uint8_t *
archive_reader_payload(struct archive_reader *reader, struct mg_error *error)
{
	const struct record *record = &reader->record;
	const uint8_t *stored = stored_payload(reader, error);

	if (stored == NULL || record->raw == 0)
		return stored;
	if ((reader->raw == NULL && (reader->raw = malloc(RECORD_MOST_RAW)) == NULL) ||
	    (reader->zstd == NULL && (reader->zstd = ZSTD_createDCtx()) == NULL))
		mg_fail_errno(error, "could not read the archive");
	else if (ZSTD_decompressDCtx(
		     reader->zstd, reader->raw, record->raw, stored, record->stored) != record->raw)
		archive_reader_fail(reader, "a record cannot be decompressed", error);
	else
		return reader->raw;
	return NULL;
}

bool
archive_reader_finds_checkpoint(struct archive_reader *reader, uint64_t position)
{
	struct mg_error ignored;
	struct record record;
	const uint8_t *bytes;

	for (int64_t at = reader->offset + 1; at + (int64_t)sizeof record <= reader->file.size &&
	     (bytes = fetch(reader, at, sizeof record, &ignored)) != NULL;
	     at++) {
		if (bytes[0] != MAGIC[0])
			continue;
		memcpy(&record, bytes, sizeof record);
		if (is_sound(&record) && (record.flags & RECORD_CHECKPOINTED) &&
		    record.position > position)
			return true;
	}
	return false;
}

void
archive_reader_free(struct archive_reader *reader)
{
	if (reader->source != NULL)
		close(reader->fd);
	ZSTD_freeDCtx(reader->zstd);
	free(reader->window);
	free(reader->raw);
}
