#include "supervisor/store/remote/pack.h"

#include <bsd/string.h>
#include <errno.h>
#include <sodium.h>
#include <sys/param.h>
#include <unistd.h>

#include "shm/clock.h"

/* A part is the time in Unix microseconds, if that is later than the last. */
struct place
pack_new(struct remote *remote)
{
	uint64_t last = remote->last_part, part;

	do
		part = MAX(last + 1, (uint64_t)mg_unix_us());
	while (!atomic_compare_exchange_weak(&remote->last_part, &last, part));
	return (struct place){ .number = remote->claim.number, .part = part };
}

static bool
read_exactly(int fd, void *out, size_t length, uint64_t offset)
{
	errno = ENODATA;
	return pread(fd, out, length, (off_t)offset) == (ssize_t)length;
}

static bool
checksum_of(const struct piece *piece, int fd, struct mg_id *out)
{
	crypto_generichash_state state;
	unsigned char block[1 << 16];

	crypto_generichash_init(&state, NULL, 0, sizeof *out);
	for (uint64_t done = 0; done < piece->length; done += sizeof block) {
		size_t length = MIN(sizeof block, piece->length - done);

		if (!read_exactly(fd, block, length, piece->offset + done))
			return false;
		crypto_generichash_update(&state, block, length);
	}
	crypto_generichash_final(&state, out->bytes, sizeof *out);
	return true;
}

bool
piece_matches(const struct piece *piece, int fd)
{
	struct mg_id checksum;

	return checksum_of(piece, fd, &checksum) && mg_id_equal(&checksum, &piece->checksum);
}

static bool
fail_read(const struct piece *piece, struct mg_error *error)
{
	return mg_fail_errno(error, "could not read %s/%s in the local archive",
	    mg_id_format(&piece->tenant).text, piece->file);
}

static bool
add_whole(struct cutter *cutter, struct piece *piece, int fd, struct mg_buffer *entries,
    struct mg_error *error)
{
	piece->place = pack_new(cutter->remote);
	if (!checksum_of(piece, fd, &piece->checksum))
		return fail_read(piece, error);
	entry_add(entries, ENTRY_PIECE, piece, sizeof *piece);
	return objects_put_file(
	    cutter->remote->objects, key_of_place(&piece->place).text, fd, error);
}

static bool
add_piece(struct cutter *cutter, struct piece *piece, int fd, struct mg_buffer *entries,
    struct mg_error *error)
{
	struct mg_buffer *pack = &cutter->pack;
	char *bytes = mg_buffer_reserve(pack, piece->length);

	if (bytes == NULL || !read_exactly(fd, bytes, piece->length, piece->offset))
		return fail_read(piece, error);
	piece->checksum = mg_id_hash(bytes, piece->length);
	if (cutter->in_entries) {
		entry_begin(entries, ENTRY_PIECE, sizeof *piece + piece->length);
		mg_buffer_add(entries, piece, sizeof *piece);
		mg_buffer_add(entries, bytes, piece->length);
		return true;
	}
	if (pack->length == 0)
		cutter->place = pack_new(cutter->remote);
	piece->place = cutter->place;
	piece->place.offset = pack->length;
	pack->length += piece->length;
	entry_add(entries, ENTRY_PIECE, piece, sizeof *piece);
	return pack->length < PIECE_BYTES || cutter_finish(cutter, error);
}

bool
cutter_add(struct cutter *cutter, const struct mg_id *tenant, const struct archive_file *file,
    int fd, uint64_t from, struct mg_buffer *entries, struct mg_error *error)
{
	uint64_t size = (uint64_t)file->size;
	bool whole = file->base && from == 0 && size > PIECE_BYTES;
	struct piece piece = { .tenant = *tenant };
	bool ok = true;

	strlcpy(piece.file, file->name, sizeof piece.file);
	for (piece.offset = from; ok && piece.offset < size; piece.offset += piece.length) {
		piece.length = whole
		    ? size
		    : MIN(size - piece.offset, PIECE_BYTES - piece.offset % PIECE_BYTES);
		ok = (whole ? add_whole : add_piece)(cutter, &piece, fd, entries, error);
	}
	return ok && (!entries->failed || mg_fail(error, MG_OUT_OF_MEMORY, "out of memory"));
}

bool
cutter_finish(struct cutter *cutter, struct mg_error *error)
{
	size_t length = cutter->pack.length;

	cutter->pack.length = 0;
	return length == 0 ||
	    objects_put(cutter->remote->objects, key_of_place(&cutter->place).text,
		cutter->pack.data, length, error);
}

void
cutter_free(struct cutter *cutter)
{
	mg_buffer_free(&cutter->pack);
}
