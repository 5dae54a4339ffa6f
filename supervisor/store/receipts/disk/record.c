#include "supervisor/store/receipts/disk/record.h"

#include <endian.h>
#include <sodium.h>

#define MAGIC "MGRCPTS\n"
#define MAGIC_SIZE (sizeof MAGIC - 1)
#define CHECKSUM_SIZE crypto_shorthash_siphash24_BYTES
#define CHECKED_SIZE (SLOT_SIZE - CHECKSUM_SIZE)
#define NAME_OFFSET 112
#define BARE 2
_Static_assert(NAME_OFFSET + MG_NAME_SIZE + CHECKSUM_SIZE == STORED_RECEIPT_SIZE, "see the layout");
_Static_assert(MG_NCODES <= UINT8_MAX, "a code is stored in one byte");

static const uint8_t zeroes[SLOT_SIZE];

static void
put(uint8_t **at, uint64_t value, size_t size)
{
	value = htole64(value);
	*at = mempcpy(*at, &value, size);
}

static uint64_t
get(const uint8_t **at, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, *at, size);
	*at += size;
	return le64toh(value);
}

static void
put_id(uint8_t **at, const struct mg_id *id)
{
	*at = mempcpy(*at, id->bytes, sizeof id->bytes);
}

static void
get_id(const uint8_t **at, struct mg_id *id)
{
	memcpy(id->bytes, *at, sizeof id->bytes);
	*at += sizeof id->bytes;
}

static void
append_checksum(uint8_t *bytes, size_t length)
{
	crypto_shorthash_siphash24(bytes + length, bytes, length, zeroes);
}

static bool
checksum_follows(const uint8_t *bytes, size_t length)
{
	uint8_t sum[CHECKSUM_SIZE];

	crypto_shorthash_siphash24(sum, bytes, length, zeroes);
	return memcmp(sum, bytes + length, sizeof sum) == 0;
}

static void
put_receipt(uint8_t **at, const struct receipt_record *record)
{
	const struct mg_status *status = &record->status;

	put_id(at, &status->id);
	put_id(at, &record->tenant);
	put_id(at, &record->owner);
	put_id(at, &record->key);
	put(at, (uint64_t)record->time_us, 8);
	put(at, record->fingerprint, 8);
	put(at, status->receipt.epoch, 8);
	put(at, status->receipt.committed_statements, 4);
	put(at, status->receipt.first_commit_index, 4);
	put(at, status->receipt.last_commit_index, 4);
	put(at, status->receipt.completed_statements, 4);
	put(at, status->receipt.statement_index, 4);
	put(at, record->bare ? BARE : record->replayed, 1);
	put(at, status->code, 1);
	put(at, status->state, 1);
	put(at, status->reason, 1);
	*at = mempcpy(*at, record->tenant_name, strnlen(record->tenant_name, MG_NAME_SIZE - 1));
}

/* The record is zero on entry. */
static bool
get_receipt(const uint8_t *at, size_t name_length, struct receipt_record *record)
{
	struct mg_status *status = &record->status;

	get_id(&at, &status->id);
	get_id(&at, &record->tenant);
	get_id(&at, &record->owner);
	get_id(&at, &record->key);
	record->time_us = (int64_t)get(&at, 8);
	record->fingerprint = get(&at, 8);
	status->receipt.epoch = get(&at, 8);
	status->receipt.committed_statements = (uint32_t)get(&at, 4);
	status->receipt.first_commit_index = (uint32_t)get(&at, 4);
	status->receipt.last_commit_index = (uint32_t)get(&at, 4);
	status->receipt.completed_statements = (uint32_t)get(&at, 4);
	status->receipt.statement_index = (uint32_t)get(&at, 4);
	record->bare = *at == BARE;
	record->replayed = get(&at, 1) == 1;
	status->code = (enum mg_code)get(&at, 1);
	status->state = (enum mg_state)get(&at, 1);
	status->reason = (enum mg_reason)get(&at, 1);
	memcpy(record->tenant_name, at, name_length);
	return status->code < MG_NCODES && status->state < MG_NSTATES &&
	    status->reason < MG_NREASONS;
}

void
header_encode(const struct journal_header *header, uint8_t out[SLOT_SIZE])
{
	uint8_t *at = mempcpy(memset(out, 0, SLOT_SIZE), MAGIC, MAGIC_SIZE);

	put(&at, RECEIPTS_VERSION, 8);
	put(&at, header->file_id, 8);
	put(&at, header->synced, 8);
	put(&at, (uint64_t)header->last_stamp, 8);
	put(&at, (uint64_t)header->moved, 8);
	put(&at, (uint64_t)header->since, 8);
	append_checksum(out, CHECKED_SIZE);
}

uint32_t
header_version(const uint8_t bytes[SLOT_SIZE])
{
	const uint8_t *at = bytes + MAGIC_SIZE;

	return memcmp(bytes, MAGIC, MAGIC_SIZE) == 0 ? (uint32_t)get(&at, 4) : 0;
}

bool
header_decode(const uint8_t bytes[SLOT_SIZE], struct journal_header *out)
{
	const uint8_t *at = bytes + MAGIC_SIZE + 8;

	if (header_version(bytes) != RECEIPTS_VERSION || !checksum_follows(bytes, CHECKED_SIZE))
		return false;
	out->file_id = get(&at, 8);
	out->synced = get(&at, 8);
	out->last_stamp = (int64_t)get(&at, 8);
	out->moved = (int64_t)get(&at, 8);
	out->since = (int64_t)get(&at, 8);
	return true;
}

void
slot_encode(const struct slot *slot, uint8_t out[SLOT_SIZE])
{
	uint8_t *at = memset(out, 0, SLOT_SIZE);

	put(&at, slot->kind, 1);
	put(&at, slot->doubtful, 7);
	put(&at, slot->offset, 8);
	put(&at, slot->file_id, 8);
	put(&at, slot->synced, 8);
	put(&at, (uint64_t)slot->stamp, 8);
	put_id(&at, &slot->record.intent);
	put_receipt(&at, &slot->record);
	append_checksum(out, CHECKED_SIZE);
}

bool
slot_decode(const uint8_t bytes[SLOT_SIZE], struct slot *out)
{
	const uint8_t *at = bytes;

	*out = (struct slot){ .kind = (enum slot_kind)get(&at, 1) };
	if (out->kind < SLOT_INTENT || out->kind > SLOT_SEAL ||
	    !checksum_follows(bytes, CHECKED_SIZE))
		return false;
	out->doubtful = get(&at, 7) != 0;
	out->offset = get(&at, 8);
	out->file_id = get(&at, 8);
	out->synced = get(&at, 8);
	out->stamp = (int64_t)get(&at, 8);
	get_id(&at, &out->record.intent);
	return get_receipt(at, MG_NAME_SIZE - 1, &out->record);
}

bool
slot_unused(const uint8_t bytes[SLOT_SIZE])
{
	return memcmp(bytes, zeroes, SLOT_SIZE) == 0;
}

size_t
stored_receipt_encode(const struct receipt_record *record, uint8_t out[STORED_RECEIPT_SIZE])
{
	uint8_t *at = out;

	put_receipt(&at, record);
	append_checksum(out, (size_t)(at - out));
	return (size_t)(at - out) + CHECKSUM_SIZE;
}

bool
stored_receipt_decode(const uint8_t *bytes, size_t length, struct receipt_record *out)
{
	*out = (struct receipt_record){ 0 };
	return length >= NAME_OFFSET + CHECKSUM_SIZE && length < STORED_RECEIPT_SIZE &&
	    checksum_follows(bytes, length - CHECKSUM_SIZE) &&
	    get_receipt(bytes, length - NAME_OFFSET - CHECKSUM_SIZE, out);
}
