/* The archive's readers of WALs and segments, beside a model of a small database. The lines are:
 *   f PAGE POKES  a frame           c PAGES  a commit, which leaves so many pages
 *   s             capture, but leave the base unfinished             S  capture it all
 *   k             a checkpoint      r        a restart of mgd        x SEED  100 of those, at
 * random w POKES       damage to the WAL          d FILE POKES  damage to a file of the archive h
 * POKES       a record more, with its header changed and then signed p POKES       the same for its
 * payload Each commit is then rebuilt. It must come out as it was, or after damage be refused. */
#include <endian.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/file.h"
#include "shm/clock.h"
#include "supervisor/store/archive/capture.h"
#include "supervisor/store/archive/reach.h"
#include "supervisor/store/archive/rebuild.h"
#include "supervisor/store/catalog/folder.h"
#include "tests/fuzz/fuzz.h"

#define PAGE 512
#define MOST_PAGES 12
#define MOST_COMMITS 64
#define MOST_FRAMES 1024
#define MOST_STEPS 2000
#define STATE_PAGE 2
#define EPOCH_OFFSET 115
#define HOUR_US INT64_C(3600000000)

struct database {
	uint32_t size;
	uint8_t pages[MOST_PAGES + 1][PAGE]; /* from 1 */
};

static struct model {
	struct database now, commits[MOST_COMMITS];
	bool written[MOST_PAGES + 1], open; /* the transaction under way */
	int count;
	uint64_t first_epoch;
	uint32_t frames;
	struct wal_place end;
	struct capture *capture;
	bool checkpointed, whole, damaged, forged;
} model;

static const struct mg_id tenant = { { 1 } };
static struct capture_room *room;

static void
write_at(const char *path, const void *bytes, size_t length, size_t offset)
{
	MG_AUTO_FD fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	REQUIRE(mg_file_write(fd, bytes, length, offset));
}

static void
poke_file(const char *path, const struct step *step, size_t first)
{
	MG_AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
	MG_AUTO_BUFFER bytes = { 0 };

	if (fd == -1 || !mg_file_read(fd, &bytes, SIZE_MAX) || bytes.length == 0)
		return;
	step_poke(step, first, bytes.data, bytes.length);
	write_at(path, bytes.data, bytes.length, 0);
}

static void
add_frame(uint32_t page, uint32_t size)
{
	struct {
		uint32_t page, size;
		uint64_t salt, checksum;
		uint8_t bytes[PAGE];
	} frame = { htobe32(page), htobe32(size), model.end.salt, model.frames + 1, { 0 } };
	const struct {
		uint32_t magic, version, page_size, checkpoints;
		uint64_t salt, checksum;
	} header = { htobe32(0x377f0682), 0, htobe32(PAGE), 0, model.end.salt, 0 };

	if (model.frames == 0)
		write_at(MG_FILE_DATABASE "-wal", &header, sizeof header, 0);
	memcpy(frame.bytes, model.now.pages[page], PAGE);
	write_at(MG_FILE_DATABASE "-wal", &frame, sizeof frame,
	    sizeof header + model.frames++ * sizeof frame);
	model.written[page] = model.open = true;
}

/* As SQLite does, it writes each page that it adds. */
static void
commit(uint32_t size)
{
	uint64_t epoch = model.first_epoch + (uint64_t)model.count;

	for (uint32_t page = model.now.size + 1; page <= size; page++)
		if (!model.written[page])
			add_frame(page, 0);
	memcpy(model.now.pages[STATE_PAGE] + EPOCH_OFFSET, &epoch, sizeof epoch);
	add_frame(STATE_PAGE, size);
	model.now.size = size;
	for (uint32_t page = size + 1; page <= MOST_PAGES; page++)
		memset(model.now.pages[page], 0, PAGE);
	memset(model.written, 0, sizeof model.written);
	model.open = false;
	model.end.frames = model.frames;
	model.commits[model.count++] = model.now;
}

static void
capture(bool whole)
{
	struct capture_order order = { .folder = ".",
		.end = model.end,
		.checkpointed = model.checkpointed,
		.hurry = !whole,
		.retention_us = HOUR_US,
		.room = INT64_MAX };
	struct capture_result result;
	int steps = 0;

	do {
		REQUIRE(steps++ < MOST_STEPS);
		capture_step(model.capture, room, &order, &result);
		REQUIRE(result.error.code == MG_OK || model.damaged || model.forged);
		order.checkpointed = model.checkpointed = false;
	} while (result.error.code == MG_OK && (!result.caught_up || (whole && !result.has_base)));
	model.whole = result.has_base;
}

static void
checkpoint(void)
{
	if (model.open)
		return;
	capture(false);
	fuzz_write_file(MG_FILE_DATABASE, model.now.pages[1], (size_t)model.now.size * PAGE);
	model.checkpointed = true;
	model.end = (struct wal_place){ model.end.salt + 1, model.frames = 0 };
	unlink(MG_FILE_DATABASE "-wal");
}

/* A base that is not finished is lost, and with it the commits that follow it. */
static void
restart(void)
{
	if (!model.whole)
		capture(true);
	capture_free(model.capture);
	model.capture = capture_new(&tenant);
	model.checkpointed = false;
}

static void
forge(const struct step *step)
{
	uint8_t payload[64] = { 3, 0, 0, 0, 1, 0, 1, 0 };
	static struct packer packer;
	struct segment segment;
	struct mg_error error;
	struct record head;

	if (segment_find(&segment, &tenant, &head, &error) != TAIL_END)
		return;
	entry_put_commit(payload + 20, head.pages, head.epoch + 1);
	head.position++;
	if (step->verb == 'h')
		step_poke(step, 0, &head, offsetof(struct record, tenant));
	else
		step_poke(step, 0, payload, sizeof payload);
	if (packer.zstd == NULL)
		packer.zstd = ZSTD_createCCtx();
	model.forged = segment_append(&segment, &packer, &head, payload, 36, &error);
}

static void
damage(const struct step *step)
{
	struct archive_source source = archive_in_folder(MG_DIR_ARCHIVE, &tenant);
	ARCHIVE_AUTO_FILES files = { 0 };

	REQUIRE(source.list(&source, &files, &(struct mg_error){ 0 }));
	if (files.count > 0)
		poke_file(
		    archive_path(&tenant, files.all[step->numbers[0] % files.count].name).text,
		    step, 1);
	model.damaged = true;
}

static void
play(const struct step *step)
{
	uint32_t page = STATE_PAGE + 1 + (uint32_t)(step->numbers[0] % (MOST_PAGES - STATE_PAGE));

	if (model.count == MOST_COMMITS || model.frames >= MOST_FRAMES)
		return;
	switch (step->verb) {
	case 'f':
		step_poke(step, 1, model.now.pages[page], PAGE);
		add_frame(page, 0);
		break;
	case 'c':
		commit(page - 1);
		break;
	case 's':
	case 'S':
		capture(step->verb == 'S');
		break;
	case 'k':
		checkpoint();
		break;
	case 'r':
		restart();
		break;
	case 'w':
		poke_file(MG_FILE_DATABASE "-wal", step, 0);
		capture_find_end(".", &(struct wal_place){ 0 }, &(struct mg_error){ 0 });
		model.forged = true;
		break;
	case 'd':
		damage(step);
		break;
	case 'h':
	case 'p':
		forge(step);
		model.forged = true;
		break;
	default:
		break;
	}
}

static void
play_at_random(uint64_t seed)
{
	static const char verbs[] = "ffffffffffccccccsskkkSr";
	unsigned char key[randombytes_SEEDBYTES] = { 0 };
	uint64_t random[100][4];

	memcpy(key, &seed, sizeof seed);
	randombytes_buf_deterministic(random, sizeof random, key);
	for (size_t i = 0; i < sizeof random / sizeof *random; i++)
		play(&(struct step){ .verb = verbs[random[i][0] % (sizeof verbs - 1)],
		    .numbers = { random[i][1], random[i][2] % PAGE, random[i][3] },
		    .count = 3 });
}

static void
set_up(void)
{
	static const uint8_t header[] = { PAGE >> 8, 0, 2, 2 };
	static const uint8_t leaf[] = { 13, 0, 0, 0, 1, 0, 0, 0, 0, 100 };
	static const uint8_t row[] = { 0x97, 0x04, 1, 4, 0, 0xae, 0x0c, 2, 0, 0, 0, 60 };

	fuzz_enter_scratch();
	REQUIRE(sodium_init() >= 0);
	folder_remove(MG_DIR_ARCHIVE);
	unlink(MG_FILE_DATABASE "-wal");
	if (room == NULL)
		room = capture_room_new();
	model = (struct model){ .now.size = MOST_PAGES / 2,
		.first_epoch = (uint64_t)(mg_unix_us() + HOUR_US),
		.end.salt = 1,
		.capture = capture_new(&tenant) };
	memcpy(model.now.pages[1] + 16, header, sizeof header);
	memcpy(model.now.pages[STATE_PAGE], leaf, sizeof leaf);
	memcpy(model.now.pages[STATE_PAGE] + 100, row, sizeof row);
	for (uint32_t page = STATE_PAGE + 1; page <= model.now.size; page++)
		memset(model.now.pages[page], (int)page, PAGE);
	fuzz_write_file(MG_FILE_DATABASE, model.now.pages[1], (size_t)model.now.size * PAGE);
	capture(false);
}

static void
check_commit(const struct archive_source *source, int number)
{
	MG_AUTO_FD fd = open("rebuilt", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct archive_rebuild job = { .epoch = model.first_epoch + (uint64_t)number, .fd = fd };
	const struct database *expected = &model.commits[number];
	MG_AUTO_BUFFER bytes = { 0 };
	struct mg_error error;

	if (!archive_rebuild(source, &job, &error)) {
		REQUIRE(model.damaged || model.forged);
	} else if (!model.forged) {
		REQUIRE(mg_file_read(fd, &bytes, SIZE_MAX));
		REQUIRE(bytes.length == (size_t)expected->size * PAGE);
		REQUIRE(memcmp(bytes.data, expected->pages[1], bytes.length) == 0);
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct archive_source source = archive_in_folder(MG_DIR_ARCHIVE, &tenant);
	char *text = fuzz_text(data, size);
	const char *rest = text;
	struct archive_reach reach;
	struct mg_error error;
	struct step step;
	bool sound;

	set_up();
	for (int lines = 0; lines < 100 && step_next(&rest, &step); lines++)
		if (step.verb == 'x')
			play_at_random(step.numbers[0]);
		else
			play(&step);
	capture(true);
	sound = archive_check(&source, &(struct archive_rebuild){ 0 }, &error) &&
	    archive_reach(&source, &reach, &error) && reach.gap_count == 0;
	REQUIRE(sound || model.damaged || model.forged);
	for (int i = 0; i < model.count; i++)
		check_commit(&source, i);
	capture_free(model.capture);
	free(text);
	return 0;
}
