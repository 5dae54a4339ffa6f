#include "supervisor/store/receipts/disk/record.h"

#include <sodium.h>

#define MAGIC "MGRCPTS\n"
#define MAGIC_SIZE (sizeof MAGIC - 1)
#define CHECKSUM_SIZE crypto_shorthash_siphash24_BYTES
#define CHECKED_SIZE (JOURNAL_RECORD_SIZE - CHECKSUM_SIZE)
#define NAME_OFFSET offsetof(struct stored_receipt, tenant_name)
#define REPLAYED 1
#define BARE 2
#define COVER 3

/* These are the layouts in record.h, up to the checksums. */
struct stored_receipt {
	struct mg_id query_id, tenant, owner, key;
	int64_t time_us;
	uint64_t fingerprint, epoch;
	uint32_t committed, first_index, last_index, completed, index;
	uint8_t kind, code, state, reason;
	char tenant_name[MG_NAME_SIZE];
};

struct __attribute__((packed)) stored_details {
	uint32_t changed;
	uint64_t first_epoch;
};

struct stored_header {
	char magic[MAGIC_SIZE];
	uint32_t version, unused;
	struct journal_header fields;
};

struct stored_record {
	uint8_t kind, doubtful, unused[6];
	uint64_t offset, file_id, synced;
	int64_t stamp;
	struct mg_id intent;
	struct stored_receipt receipt;
	struct stored_details details;
	uint32_t zero;
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are stored as they lie");
_Static_assert(sizeof(struct stored_receipt) + sizeof(struct stored_details) + CHECKSUM_SIZE ==
	    STORED_RECEIPT_SIZE &&
	sizeof(struct stored_header) == 56 && sizeof(struct stored_record) == CHECKED_SIZE,
    "see the layout");
_Static_assert(MG_NCODES <= UINT8_MAX, "a code is stored in one byte");

static const uint8_t zeroes[JOURNAL_RECORD_SIZE];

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
fill_record(uint8_t out[JOURNAL_RECORD_SIZE], const void *stored, size_t size)
{
	memcpy(memset(out, 0, JOURNAL_RECORD_SIZE), stored, size);
	append_checksum(out, CHECKED_SIZE);
}

static uint8_t
kind_of(const struct receipt_record *record)
{
	if (record->cover)
		return COVER;
	return record->bare ? BARE : record->replayed;
}

static struct stored_receipt
to_stored(const struct receipt_record *from)
{
	const struct mg_status *status = &from->status;
	const struct mg_receipt *receipt = &status->receipt;
	struct stored_receipt stored = { status->id, from->tenant, from->owner, from->key,
		from->time_us, from->fingerprint, receipt->epoch, receipt->committed_statements,
		receipt->first_commit_index, receipt->last_commit_index,
		receipt->completed_statements, receipt->statement_index, kind_of(from),
		status->code, status->state, status->reason, "" };

	memcpy(stored.tenant_name, from->tenant_name, strnlen(from->tenant_name, MG_NAME_SIZE - 1));
	return stored;
}

static struct stored_details
details_of(const struct mg_status *status)
{
	return (struct stored_details){ status->receipt.changed,
		status->receipt.committed_statements > 1 ? status->first_epoch : 0 };
}

static bool
from_stored(
    const struct stored_receipt *stored, struct stored_details details, struct receipt_record *out)
{
	*out = (struct receipt_record){ .tenant = stored->tenant,
		.owner = stored->owner,
		.key = stored->key,
		.time_us = stored->time_us,
		.fingerprint = stored->fingerprint,
		.replayed = stored->kind == REPLAYED,
		.bare = stored->kind == BARE,
		.cover = stored->kind == COVER,
		.status = { stored->query_id, stored->state, stored->code, stored->reason,
		    { stored->epoch, stored->committed, stored->first_index, stored->last_index,
			stored->completed, stored->index, details.changed },
		    stored->committed == 1 ? stored->epoch : details.first_epoch } };
	memcpy(out->tenant_name, stored->tenant_name, MG_NAME_SIZE - 1);
	return stored->code < MG_NCODES && stored->state < MG_NSTATES &&
	    stored->reason < MG_NREASONS;
}

void
header_encode(const struct journal_header *header, uint8_t out[JOURNAL_RECORD_SIZE])
{
	struct stored_header stored = { .version = RECEIPTS_VERSION, .fields = *header };

	memcpy(stored.magic, MAGIC, MAGIC_SIZE);
	fill_record(out, &stored, sizeof stored);
}

uint32_t
header_version(const uint8_t bytes[JOURNAL_RECORD_SIZE])
{
	struct stored_header stored;

	memcpy(&stored, bytes, sizeof stored);
	return memcmp(stored.magic, MAGIC, MAGIC_SIZE) == 0 ? stored.version : 0;
}

bool
header_decode(const uint8_t bytes[JOURNAL_RECORD_SIZE], struct journal_header *out)
{
	if (header_version(bytes) != RECEIPTS_VERSION || !checksum_follows(bytes, CHECKED_SIZE))
		return false;
	memcpy(out, bytes + offsetof(struct stored_header, fields), sizeof *out);
	return true;
}

void
journal_record_encode(const struct journal_record *record, uint8_t out[JOURNAL_RECORD_SIZE])
{
	struct stored_record stored = { record->kind, record->doubtful, { 0 }, record->offset,
		record->file_id, record->synced, record->stamp, record->receipt.intent,
		to_stored(&record->receipt), details_of(&record->receipt.status), 0 };

	fill_record(out, &stored, sizeof stored);
}

bool
journal_record_decode(const uint8_t bytes[JOURNAL_RECORD_SIZE], struct journal_record *out)
{
	struct stored_record stored;

	memcpy(&stored, bytes, sizeof stored);
	*out = (struct journal_record){ stored.kind, stored.doubtful != 0, stored.offset,
		stored.file_id, stored.synced, .stamp = stored.stamp };
	if (stored.kind < JOURNAL_INTENT || stored.kind > JOURNAL_SEAL ||
	    !checksum_follows(bytes, CHECKED_SIZE) ||
	    !from_stored(&stored.receipt, stored.details, &out->receipt))
		return false;
	out->receipt.intent = stored.intent;
	return true;
}

bool
journal_record_unused(const uint8_t bytes[JOURNAL_RECORD_SIZE])
{
	return memcmp(bytes, zeroes, JOURNAL_RECORD_SIZE) == 0;
}

size_t
stored_receipt_encode(const struct receipt_record *record, uint8_t out[STORED_RECEIPT_SIZE])
{
	struct stored_receipt stored = to_stored(record);
	struct stored_details details = details_of(&record->status);
	size_t length = NAME_OFFSET + strnlen(stored.tenant_name, MG_NAME_SIZE);

	memcpy(out, &stored, length + 1);
	memcpy(out + length + 1, &details, sizeof details);
	if (details.first_epoch != 0)
		length += 1 + sizeof details;
	else if (details.changed != 0)
		length += 1 + sizeof details.changed;
	append_checksum(out, length);
	return length + CHECKSUM_SIZE;
}

bool
stored_receipt_decode(const uint8_t *bytes, size_t length, struct receipt_record *out)
{
	struct stored_receipt stored = { 0 };
	struct stored_details details = { 0 };
	size_t named;

	if (length < NAME_OFFSET + CHECKSUM_SIZE ||
	    !checksum_follows(bytes, length -= CHECKSUM_SIZE))
		return false;
	named = NAME_OFFSET + strnlen((const char *)bytes + NAME_OFFSET, length - NAME_OFFSET);
	if (named >= sizeof stored || length - named > 1 + sizeof details)
		return false;
	if (length > named)
		memcpy(&details, bytes + named + 1, length - named - 1);
	return from_stored(memcpy(&stored, bytes, named), details, out);
}
