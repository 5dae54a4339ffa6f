/* supervisor/store/receipts/disk/record.h: the bytes of the receipt file, and the rules for them.
 *
 * LAYOUT. The file is a row of 256-byte records, so none straddles a sector. Numbers are
 * little-endian, and bytes not named here are zero. A record of zeroes is unused.
 *
 *   The header, at offset 0              Each later record
 *     0   8  "MGRCPTS\n"                   0   1  kind: 1 intent, 2 outcome, 3 seal
 *     8   4  version                       1   1  1 if a repair left the intent in doubt
 *                                          8   8  this record's offset
 *    16   8  file id, random              16   8  file id
 *    24   8  synced offset                24   8  synced offset
 *    32   8  the last stamp given out     32   8  an outcome's stamp; 0 if it is not kept
 *    40   8  the last stamp moved         40  16  intent
 *    48   8  since: Unix microseconds     56 176  receipt
 *                                        232   4  rows changed, plus 1; 0 if not known
 *                                        236   8  the epoch of the first of several commits
 *   248   8  checksum of 0..247          248   8  checksum of 0..247
 *
 *   A receipt
 *     0  16  query id       64   8  Unix microseconds     88  20  the five counters of mg_receipt
 *    16  16  tenant id      72   8  SQL fingerprint      108   2  1 replay, 2 bare, 3 cover; code
 *    32  16  owner id       80   8  epoch                110   2  state, cancellation reason
 *    48  16  key's hash                                  112  64  tenant name
 *
 * A pre-cancel has its session in place of a key's hash.
 *
 * The checksum is SipHash-2-4 with a key of zeroes. A record is valid if its checksum, its offset
 * and its file id are right, so a block left over from another file never passes. A stamp is the
 * larger of Unix microseconds and the previous stamp plus 1: it orders and identifies outcomes.
 *
 * SYNC ORDER.
 *   1. An intent, or else its cover, is synced before its request may commit. An outcome with no
 *      commit and no synced intent is synced before a status or a cancel reports it.
 *   2. An outcome is synced before its marker is used again.
 *   3. Only a synced outcome moves to the history.
 *   4. The history is synced before a file that lacks those outcomes replaces this one.
 *   5. A new file holds every open intent and every outcome not yet moved. It is synced, renamed
 *      over the old one, and the folder is synced; only then does anything in it count as synced.
 *      So no crash brings back an intent without an outcome that had been synced.
 *   6. No record is written twice, and after a failed write or sync the file is not used again.
 *
 * RECOVERY. Every record names the offset below which the file was synced when it was written.
 * Below the highest such offset, a record that is not valid is damage, and mgd refuses to start.
 * From there on it is a torn tail and is dropped. A valid record counts wherever it lies. A file is
 * clean if it ends in a seal, which a clean stop writes after its last sync; any other file is
 * replaced. */
#pragma once
#include "supervisor/store/receipts/receipts.h"

#define RECEIPTS_VERSION 1
#define JOURNAL_RECORD_SIZE 256
#define STORED_RECEIPT_SIZE 196

/* It is stored as it lies. */
struct journal_header {
	uint64_t file_id, synced;
	int64_t last_stamp;
	int64_t moved; /* outcomes up to this stamp are in the history alone */
	int64_t since; /* outcomes from before this are not known; 0 before the first write */
};

enum journal_record_kind {
	JOURNAL_INTENT = 1,
	JOURNAL_OUTCOME,
	JOURNAL_SEAL
};

struct journal_record {
	enum journal_record_kind kind;
	bool doubtful;
	uint64_t offset, file_id, synced;
	int64_t stamp;
	struct receipt_record receipt;
};

void header_encode(const struct journal_header *, uint8_t out[JOURNAL_RECORD_SIZE]);
bool header_decode(const uint8_t bytes[JOURNAL_RECORD_SIZE], struct journal_header *out);
/* 0 if this is not a header. A later version may check its bytes in another way. */
uint32_t header_version(const uint8_t bytes[JOURNAL_RECORD_SIZE]);

void journal_record_encode(const struct journal_record *, uint8_t out[JOURNAL_RECORD_SIZE]);
bool journal_record_decode(const uint8_t bytes[JOURNAL_RECORD_SIZE], struct journal_record *out);
bool journal_record_unused(const uint8_t bytes[JOURNAL_RECORD_SIZE]);

/* In the history: the receipt up to the end of the tenant's name; if they are known, a NUL, the
 * rows changed and perhaps the first epoch; then a checksum. */
size_t stored_receipt_encode(const struct receipt_record *, uint8_t out[STORED_RECEIPT_SIZE]);
bool stored_receipt_decode(const uint8_t *bytes, size_t length, struct receipt_record *out);

/* Of two outcomes of one query id, whether the later one is the answer. */
static inline bool
outcome_displaces(const struct receipt_record *later, const struct receipt_record *earlier)
{
	return mg_status_committed(&later->status) && !mg_status_committed(&earlier->status);
}
