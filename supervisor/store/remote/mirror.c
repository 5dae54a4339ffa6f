#include "supervisor/store/remote/mirror.h"

#include <stdlib.h>
#include <sys/param.h>

#include "protocol/system/datadir.h"
#include "protocol/system/file.h"
#include "shm/clock.h"
#include "supervisor/base/log.h"
#include "supervisor/store/remote/pack.h"

/* A pack is written anew once half of it is no longer needed, or any of it after this long. */
#define STALE_US (UINT64_C(24) * 60 * 60 * 1000000)

/* For the index, once the packs are stored. */
struct update {
	struct stock seen; /* without its pieces */
	struct mg_buffer entries;
};

struct trim {
	struct mirror *mirror;
	const char *prefix;
	uint64_t before;
	struct mg_buffer kept; /* struct place, in order */
	struct mg_buffer keys; /* struct key */
};

static int
compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	if (a->number != b->number)
		return a->number < b->number ? -1 : 1;
	return (a->part > b->part) - (a->part < b->part);
}

static int
compare_ids(const void *a, const void *b)
{
	return mg_id_compare(a, b);
}

static void *
find_in(const struct mg_buffer *array, const void *key, size_t size,
    int (*compare)(const void *, const void *))
{
	return array->length > 0 ? bsearch(key, array->data, array->length / size, size, compare)
				 : NULL;
}

struct pack *
mirror_find_pack(const struct mirror *mirror, const struct place *place)
{
	return find_in(&mirror->packs, place, sizeof(struct pack), compare_places);
}

bool
mirror_doubts(const struct mirror *mirror, const struct mg_id *id)
{
	for (size_t at = 0; at < mirror->doubted.length; at += sizeof *id)
		if (memcmp(mirror->doubted.data + at, id, sizeof *id) == 0)
			return true;
	return false;
}

static bool
no_memory(struct mg_error *error)
{
	return mg_fail(error, MG_OUT_OF_MEMORY, "out of memory");
}

static bool
note_pack(void *arg, const struct object *object)
{
	struct mirror *mirror = arg;
	struct pack pack = { .size = object->size };

	return !key_parse(object->key, KEY_PACKS, &pack.place) || pack.place.part == 0 ||
	    mg_buffer_add(&mirror->packs, &pack, sizeof pack);
}

static bool
survey_packs(struct mirror *mirror, struct mg_error *error)
{
	struct remote *remote = mirror->remote;
	AUTO_STOCK stock = { .removals = 0 };
	struct mg_id tenant = { { 0 } };

	if (!objects_list(remote->objects, KEY_PACKS, NULL, note_pack, mirror, error))
		return false;
	while (index_next(remote->index, &tenant)) {
		struct pieces pieces;
		struct pack *pack;

		if (!index_find(remote->index, &tenant, &stock, error))
			return false;
		pieces = stock_pieces(&stock);
		for (size_t i = 0; i < pieces.count; i++)
			if ((pack = mirror_find_pack(mirror, &pieces.all[i].place)) != NULL)
				pack->used += pieces.all[i].length;
	}
	return !mirror->packs.failed || no_memory(error);
}

/* A pack that has vanished from the store is made good here too. */
static bool
may_stay(const struct mirror *mirror, const struct piece *piece)
{
	const struct pack *pack = mirror_find_pack(mirror, &piece->place);

	if (piece->place.part != 0 && compare_places(&piece->place, &mirror->floor) >= 0)
		return true;
	return pack != NULL && pack->used >= pack->size / 2 &&
	    (pack->used >= pack->size || pack->place.part + STALE_US > (uint64_t)mg_unix_us());
}

/* How many of the file's pieces stay where they are. What is uploaded takes in the pieces before it
 * that are no larger, so a segment that grows slowly ends up in a few. */
static size_t
count_staying(const struct mirror *mirror, struct pieces stored, uint64_t size)
{
	size_t count = 0;

	while (count < stored.count && may_stay(mirror, &stored.all[count]))
		count++;
	while (count > 0 && stored.all[count - 1].length < PIECE_BYTES &&
	    stored.all[count - 1].length <= size - pieces_end((struct pieces){ stored.all, count }))
		count--;
	return count;
}

/* Clears *agrees, and adds nothing, if the local file has other bytes than the archive. */
static bool
mirror_file(struct mirror *mirror, struct cutter *cutter, const struct stock *stock,
    const struct archive_file *file, struct mg_buffer *entries, bool *agrees,
    struct mg_error *error)
{
	struct archive_source source = archive_in_folder(MG_DIR_ARCHIVE, &stock->tenant);
	struct pieces stored = stock_file(stock, file->name);
	uint64_t size = (uint64_t)file->size;
	MG_AUTO_FD fd = -1;
	size_t staying;

	if (!(*agrees = pieces_end(stored) <= size))
		return true;
	staying = mirror_doubts(mirror, &stock->tenant) ? 0 : count_staying(mirror, stored, size);
	if (staying == stored.count && pieces_end(stored) == size)
		return true;
	*agrees = (fd = source.open(&source, file, error)) != -1;
	for (size_t i = staying - (staying > 0); *agrees && i < stored.count; i++)
		*agrees = piece_matches(&stored.all[i], fd);
	return !*agrees ||
	    cutter_add(cutter, &stock->tenant, file, fd,
		staying < stored.count ? stored.all[staying].offset : pieces_end(stored), entries,
		error);
}

/* What follows the archive's last piece is left to shipments, which know that it can be rebuilt.
 * Local files may also be behind the archive: before the tenant is fetched, or after a power cut.
 * Then nothing is taken away until a shipment has put that right. */
static bool
mirror_tenant(struct mirror *mirror, struct cutter *cutter, const struct stock *stock,
    struct mg_buffer *entries, struct mg_error *error)
{
	struct archive_source source = archive_in_folder(MG_DIR_ARCHIVE, &stock->tenant);
	struct pieces pieces = stock_pieces(stock);
	ARCHIVE_AUTO_FILES files = { 0 };
	const struct archive_file *base = NULL;
	bool agrees = true, goes_on;
	const struct piece *last;

	if (pieces.count == 0)
		return true;
	if (!source.list(&source, &files, error))
		return false;
	last = &pieces.all[pieces.count - 1];
	goes_on = files_have(&files, last->file);
	while (goes_on && !mirror->with_unshipped &&
	    strcmp(files.all[files.count - 1].name, last->file) > 0)
		files.count--;
	if (goes_on && !mirror->with_unshipped)
		files.all[files.count - 1].size =
		    MIN(files.all[files.count - 1].size, (int64_t)pieces_end(pieces));
	for (size_t i = 0; i < files.count; i++)
		base = files.all[i].base ? &files.all[i] : base;
	if (base == NULL) {
		if (find_in(&mirror->gone, &stock->tenant, sizeof stock->tenant, compare_ids) !=
		    NULL)
			stock_remove_absent(stock, &(struct archive_files){ 0 }, "", entries);
		return true;
	}
	if (!goes_on && strcmp(base->name, last->file) < 0)
		return true;
	for (const struct archive_file *file = files.all; file < files.all + files.count; file++) {
		if (!mirror_file(mirror, cutter, stock, file, entries, &agrees, error))
			return false;
		if (!agrees && file >= base)
			return true;
	}
	for (size_t i = 0; i < pieces.count && strcmp(pieces.all[i].file, base->name) < 0; i++)
		if (pieces.all[i].offset == 0 && !files_have(&files, pieces.all[i].file))
			entry_add(entries, ENTRY_REMOVAL, &pieces.all[i], REMOVAL_SIZE);
	return true;
}

static bool
pack_tenants(struct mirror *mirror, struct mg_buffer *updates, struct mg_error *error)
{
	struct remote *remote = mirror->remote;
	AUTO_CUTTER cutter = { .remote = remote };
	AUTO_STOCK stock = { .removals = 0 };
	struct mg_id tenant = { { 0 } };
	bool ok = true;

	while (ok && !remote->closing && index_next(remote->index, &tenant)) {
		struct update update = { .seen.tenant = tenant };

		ok = index_find(remote->index, &tenant, &stock, error) &&
		    mirror_tenant(mirror, &cutter, &stock, &update.entries, error) &&
		    (!update.entries.failed || no_memory(error));
		update.seen.removals = stock.removals;
		if (ok && update.entries.length > 0 &&
		    (ok = mg_buffer_add(updates, &update, sizeof update) || no_memory(error)))
			continue;
		mg_buffer_free(&update.entries);
	}
	return ok && cutter_finish(&cutter, error);
}

bool
mirror_tenants(struct mirror *mirror, struct mg_error *error)
{
	MG_AUTO_BUFFER buffer = { 0 };
	bool ok = survey_packs(mirror, error) && pack_tenants(mirror, &buffer, error);
	struct update *updates = (struct update *)buffer.data;

	for (size_t i = 0; i < buffer.length / sizeof *updates; i++) {
		ok = ok &&
		    index_update(
			mirror->remote->index, &updates[i].seen, &updates[i].entries, error);
		mg_buffer_free(&updates[i].entries);
	}
	return ok;
}

static void
discard_unless_kept(struct trim *trim, const struct place *place)
{
	struct key key = key_of_place(place);

	if (find_in(&trim->kept, place, sizeof *place, compare_places) == NULL)
		mg_buffer_add(&trim->keys, &key, sizeof key);
}

static bool
discard_earlier(void *arg, const struct object *object)
{
	struct trim *trim = arg;
	struct place place;
	struct key key;

	if (!key_parse(object->key, trim->prefix, &place))
		return true;
	if (place.number >= trim->before)
		return false;
	key = key_of_number(trim->prefix, place.number);
	if (strcmp(trim->prefix, KEY_LOG) == 0)
		discard_unless_kept(trim, &place);
	else
		mg_buffer_add(&trim->keys, &key, sizeof key);
	return true;
}

static void
note_kept(struct mg_buffer *kept, const struct mg_buffer *snapshot)
{
	size_t offset = sizeof(struct object_head);
	struct log_entry entry;

	while (entry_next(snapshot, &offset, &entry)) {
		struct place place = { 0 };

		if (entry.kind == ENTRY_FENCE)
			memcpy(&place.number, entry.bytes, sizeof place.number);
		else if (entry.kind == ENTRY_PIECE)
			memcpy(&place, entry.bytes + offsetof(struct piece, place), sizeof place);
		else if (entry.kind == ENTRY_BATCH)
			memcpy(&place, entry.bytes + offsetof(struct batch, place), sizeof place);
		if (place.number != 0)
			mg_buffer_add(kept, &place, sizeof place);
	}
	if (kept->length > 0)
		qsort(kept->data, kept->length / sizeof(struct place), sizeof(struct place),
		    compare_places);
}

static bool
delete_keys(struct objects *objects, const struct mg_buffer *array, struct mg_error *error)
{
	const struct key *keys = (const struct key *)array->data;
	size_t count = array->length / sizeof *keys;
	const char **names = (const char **)calloc(count + 1, sizeof *names);
	bool ok;

	if (names == NULL)
		return no_memory(error);
	for (size_t i = 0; i < count; i++)
		names[i] = keys[i].text;
	ok = objects_delete_many(objects, names, count, error);
	free((void *)names);
	return ok;
}

static bool
list_earlier(struct trim *trim, const char *prefix, struct mg_error *error)
{
	trim->prefix = prefix;
	return objects_list(
	    trim->mirror->remote->objects, prefix, NULL, discard_earlier, trim, error);
}

bool
mirror_trim(struct mirror *mirror, const struct mg_buffer *snapshot, struct mg_error *error)
{
	struct trim trim = { mirror, .before = object_head(snapshot).number };
	const struct pack *packs = (const struct pack *)mirror->packs.data;
	bool ok;

	note_kept(&trim.kept, snapshot);
	for (size_t i = 0; i < mirror->packs.length / sizeof *packs; i++)
		if (compare_places(&packs[i].place, &mirror->floor) < 0)
			discard_unless_kept(&trim, &packs[i].place);
	ok = (!trim.kept.failed || no_memory(error)) && list_earlier(&trim, KEY_SNAPSHOTS, error) &&
	    list_earlier(&trim, KEY_LOG, error) &&
	    delete_keys(mirror->remote->objects, &trim.keys, error);
	mg_buffer_free(&trim.kept);
	mg_buffer_free(&trim.keys);
	return ok;
}

void
mirror_free(struct mirror *mirror)
{
	mg_buffer_free(&mirror->gone);
	mg_buffer_free(&mirror->doubted);
	mg_buffer_free(&mirror->packs);
}
