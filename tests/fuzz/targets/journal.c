/* The receipt file. Each line is a record, "VERB POKES": h a header, i an intent, o an outcome, s a
 * seal, z zeroes. The record is signed after the pokes, which no fuzzer could do; with a capital
 * verb it is not. The line "t BYTES" cuts the file there. */
#include <ctype.h>
#include <sodium.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "protocol/api/envelope.h"
#include "protocol/system/datadir.h"
#include "supervisor/store/receipts/disk/replay.h"
#include "tests/fuzz/fuzz.h"

#define MAX_RECORDS 40
#define FILE_ID 7
#define SIGNED_SIZE (JOURNAL_RECORD_SIZE - crypto_shorthash_BYTES)

static uint8_t file[MAX_RECORDS][JOURNAL_RECORD_SIZE];

static void
build_record(const struct step *step, uint64_t number)
{
	static const uint8_t key[crypto_shorthash_KEYBYTES];
	int verb = tolower((unsigned char)step->verb);
	struct journal_record record = { .kind = verb == 'i' ? JOURNAL_INTENT
		    : verb == 'o'                            ? JOURNAL_OUTCOME
							     : JOURNAL_SEAL,
		.offset = number * JOURNAL_RECORD_SIZE,
		.file_id = FILE_ID,
		.synced = number * JOURNAL_RECORD_SIZE,
		.stamp = (int64_t)number,
		.receipt = { .tenant_name = "acme", .status.state = MG_COMPLETED } };
	uint8_t *bytes = memset(file[number], 0, JOURNAL_RECORD_SIZE);

	if (verb == 'h')
		header_encode(&(struct journal_header){ .file_id = FILE_ID }, bytes);
	else if (verb != 'z')
		journal_record_encode(&record, bytes);
	step_poke(step, 0, bytes, JOURNAL_RECORD_SIZE);
	if (verb == step->verb && verb != 'z')
		crypto_shorthash(bytes + SIGNED_SIZE, bytes, SIGNED_SIZE, key);
}

/* An outcome can be shown, and comes back from the history as it went in. */
static void
check_outcome(const struct receipt_record *record)
{
	json_t *shown = mg_envelope_build(
	    &(struct mg_envelope){ .body = MG_BODY_STATUS, .status = record->status });
	uint8_t stored[STORED_RECEIPT_SIZE], again[STORED_RECEIPT_SIZE];
	size_t length = stored_receipt_encode(record, stored);
	struct receipt_record decoded;

	REQUIRE(shown != NULL);
	json_decref(shown);
	REQUIRE(stored_receipt_decode(stored, length, &decoded));
	REQUIRE(stored_receipt_encode(&decoded, again) == length);
	REQUIRE(memcmp(stored, again, length) == 0);
	REQUIRE(!stored_receipt_decode(stored, length - 1, &decoded));
}

static void
check_ledger(struct ledger *ledger)
{
	const struct ledger_item *item;
	size_t open = 0, settled = 0;
	int64_t stamp = 0;

	TAILQ_FOREACH(item, &ledger->open, link)
		open++;
	TAILQ_FOREACH(item, &ledger->backlog, link) {
		const struct mg_status *status = &item->record.status;
		struct receipt_search found = { .scope = { status->id, item->record.tenant } };

		ledger_search(ledger, &found);
		REQUIRE(item->stamp > stamp && item->stamp <= ledger->last_stamp);
		REQUIRE(found.match != MATCH_NONE);
		REQUIRE(!mg_status_committed(status) || mg_status_committed(&found.record.status));
		check_outcome(&item->record);
		stamp = item->stamp;
		settled++;
	}
	REQUIRE(open == ledger->open_count && settled == ledger->backlog_count);
}

/* No record that was synced is lost in silence. */
static void
check_damage(const struct replay *replay)
{
	struct journal_record record;

	REQUIRE(!replay->clean || replay->damaged_records + replay->torn_records == 0);
	if (replay->damaged_records > 0)
		return;
	for (uint64_t offset = JOURNAL_RECORD_SIZE; offset + JOURNAL_RECORD_SIZE <= replay->synced;
	     offset += JOURNAL_RECORD_SIZE)
		REQUIRE(offset < replay->size &&
		    journal_record_decode(file[offset / JOURNAL_RECORD_SIZE], &record) &&
		    record.offset == offset && record.file_id == replay->file_id);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_text(data, size);
	uint64_t records = 0, cut = UINT64_MAX;
	struct receipt_record record;
	struct mg_error error;
	struct replay replay;
	struct ledger ledger;
	struct step step;

	for (const char *rest = text; records < MAX_RECORDS && step_next(&rest, &step);)
		if (step.verb == 't')
			cut = step.numbers[0];
		else
			build_record(&step, records++);
	fuzz_enter_scratch();
	mkdir(MG_DIR_RECEIPTS, 0700);
	fuzz_write_file(JOURNAL_PATH, file, MIN(records * JOURNAL_RECORD_SIZE, cut));
	ledger_init(&ledger);
	if (journal_replay(&ledger, &replay, &error)) {
		check_ledger(&ledger);
		check_damage(&replay);
	} else {
		REQUIRE(header_version(file[0]) > RECEIPTS_VERSION);
	}
	ledger_free(&ledger);
	REQUIRE(!stored_receipt_decode(data, size, &record));
	free(text);
	return 0;
}
