#include "supervisor/store/remote/entry.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MAGIC "MGREMOT\n"
#define CHECKED_FROM offsetof(struct object_head, number)

_Static_assert(sizeof(struct object_head) == 88, "it is stored as it lies");

struct entry_head {
	uint32_t kind, length;
};

struct key
key_of_number(const char *prefix, uint64_t number)
{
	struct key key;

	snprintf(key.text, sizeof key.text, "%s%016" PRIx64, prefix, number);
	return key;
}

struct key
key_of_place(const struct place *place)
{
	struct key key;

	if (place->part == 0)
		return key_of_number(KEY_LOG, place->number);
	snprintf(key.text, sizeof key.text, KEY_PACKS "%016" PRIx64 "-%016" PRIx64, place->number,
	    place->part);
	return key;
}

bool
key_parse(const char *key, const char *prefix, struct place *out)
{
	char *end;

	*out = (struct place){ .number = strtoull(key + strlen(prefix), &end, 16) };
	if (*end == '-')
		out->part = strtoull(end + 1, NULL, 16);
	return strcmp(key,
		   (out->part != 0 ? key_of_place(out) : key_of_number(prefix, out->number))
		       .text) == 0;
}

void
entry_begin(struct mg_buffer *buffer, enum entry_kind kind, size_t length)
{
	struct entry_head head = { kind, (uint32_t)length };

	mg_buffer_add(buffer, &head, sizeof head);
	buffer->failed |= length > UINT32_MAX;
}

void
entry_add(struct mg_buffer *buffer, enum entry_kind kind, const void *bytes, size_t length)
{
	entry_begin(buffer, kind, length);
	mg_buffer_add(buffer, bytes, length);
}

bool
entry_next(const struct mg_buffer *buffer, size_t *offset, struct log_entry *out)
{
	struct entry_head head;

	if (*offset + sizeof head > buffer->length)
		return false;
	memcpy(&head, buffer->data + *offset, sizeof head);
	if (head.length > buffer->length - *offset - sizeof head)
		return false;
	*out = (struct log_entry){ head.kind, buffer->data + *offset + sizeof head, head.length };
	*offset += sizeof head + head.length;
	return true;
}

bool
entry_read(const struct log_entry *entry, void *out, size_t size, struct mg_error *error)
{
	if (entry->length < size)
		return mg_fail(error, MG_INVALID, "an entry of kind %d is too short", entry->kind);
	memcpy(out, entry->bytes, size);
	return true;
}

void
object_begin(struct mg_buffer *object)
{
	mg_buffer_add(object, &(struct object_head){ .version = 0 }, sizeof(struct object_head));
}

static struct mg_id
checksum_of(const struct mg_buffer *object)
{
	return mg_id_hash(object->data + CHECKED_FROM, object->length - CHECKED_FROM);
}

void
object_seal(struct mg_buffer *object, struct object_head head)
{
	memcpy(head.magic, MAGIC, sizeof head.magic);
	head.version = REMOTE_VERSION;
	memcpy(object->data, &head, sizeof head);
	head.checksum = checksum_of(object);
	memcpy(object->data, &head, sizeof head);
}

struct object_head
object_head(const struct mg_buffer *object)
{
	struct object_head head = { .version = 0 };

	if (object->length >= sizeof head)
		memcpy(&head, object->data, sizeof head);
	return head;
}

bool
object_missing(const char *key, struct mg_error *error)
{
	return mg_fail(error, MG_NOT_FOUND, "the archive's object %s is missing", key);
}

bool
object_damaged(const char *key, struct mg_error *error)
{
	return mg_fail(error, MG_INVALID, "the archive's object %s is damaged", key);
}

bool
object_is_lost(const struct mg_error *error)
{
	return error->code == MG_NOT_FOUND || error->code == MG_INVALID;
}

bool
object_load(struct objects *objects, const char *key, uint64_t number, struct mg_buffer *object,
    struct mg_error *error)
{
	struct object_head head;
	struct mg_id checksum;

	if (!objects_get(objects, key, object, error))
		return error->code == MG_NOT_FOUND && object_missing(key, error);
	head = object_head(object);
	if (memcmp(head.magic, MAGIC, sizeof head.magic) != 0)
		return object_damaged(key, error);
	if (head.version > REMOTE_VERSION)
		return mg_fail(error, MG_QUERY_FAILED,
		    "the archive's object %s has format version %" PRIu64
		    ", and this mgd reads only up to %d; "
		    "run the newer Mudguard that wrote it",
		    key, head.version, REMOTE_VERSION);
	checksum = checksum_of(object);
	return (mg_id_equal(&checksum, &head.checksum) && head.number == number &&
		   head.version == REMOTE_VERSION) ||
	    object_damaged(key, error);
}
