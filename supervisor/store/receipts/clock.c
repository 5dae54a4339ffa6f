#include "supervisor/store/receipts/clock.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system/fault.h"
#include "protocol/system/file.h"
#include "shm/clock.h"
#include "supervisor/base/log.h"
#include "supervisor/store/receipts/store.h"

#define CLOCK_PATH MG_DIR_RECEIPTS "/clock"
#define NEW_PATH CLOCK_PATH ".new"
#define JUMP_US INT64_C(1000000)
#define SAVE_INTERVAL_US (600 * INT64_C(1000000))
#define RETRY_US INT64_C(250000)
#define MOST_SPANS 32

/* The file, in the machine's byte order. An offset is Unix time less real time, in microseconds. */
struct clock_state {
	char boot_id[40];
	int64_t boot_us, saved_us; /* real time at that boot, and when this was written */
	int64_t offset_us; /* since the last jump */
	int64_t count;
	struct span {
		int64_t until_us, least_offset_us, most_offset_us;
	} spans[MOST_SPANS]; /* before it, oldest first */
};

struct clock_file {
	struct clock_state state;
	struct mg_id checksum;
};

struct saving {
	struct task task;
	struct receipts *receipts;
	struct clock_file file;
	bool saved;
};

/* Tests move the clock with a file that holds a number of seconds. */
static int64_t
unix_us(void)
{
	int folder = mg_fault_directory();
	int fd = folder != -1 ? openat(folder, "clock", O_RDONLY | O_CLOEXEC) : -1;
	char text[24] = "";

	if (fd == -1)
		return mg_unix_us();
	if (read(fd, text, sizeof text - 1) == -1)
		text[0] = '\0';
	close(fd);
	return mg_unix_us() + strtoll(text, NULL, 10) * 1000000;
}

static int64_t
real_us(const struct clock_state *clock)
{
	return clock->boot_us + mg_clock_ns(CLOCK_BOOTTIME) / MG_NS_PER_US;
}

static void
save_work(struct task *task)
{
	struct saving *saving = CONTAINER_OF(task, struct saving, task);
	MG_AUTO_FD fd = open(NEW_PATH, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd == -1)
		return;
	saving->saved = mg_file_write(fd, &saving->file, sizeof saving->file, 0) &&
	    fdatasync(fd) == 0 && rename(NEW_PATH, CLOCK_PATH) == 0 &&
	    mg_folder_sync(MG_DIR_RECEIPTS);
}

static void
save_done(struct task *task)
{
	struct saving *saving = CONTAINER_OF(task, struct saving, task);
	struct clock_state *clock = saving->receipts->clock;

	if (saving->saved)
		saving->receipts->saved_offset_us = saving->file.state.offset_us;
	else
		clock->saved_us = real_us(clock) - SAVE_INTERVAL_US + RETRY_US;
	free(saving);
}

/* On the thread that syncs intents, so a jump is on disk before anything commits by the new time.
 */
static void
save(struct receipts *receipts)
{
	struct clock_state *clock = receipts->clock;
	struct saving *saving = receipts->closing ? NULL : malloc(sizeof *saving);

	if (saving == NULL)
		return;
	clock->saved_us = real_us(clock);
	*saving = (struct saving){ .task = { .work = save_work, .done = save_done },
		.receipts = receipts,
		.file = { *clock, mg_id_hash(clock, sizeof *clock) } };
	offload_submit(receipts->syncer.thread, &saving->task);
}

static void
note_jump(struct clock_state *clock, int64_t now_us, int64_t offset_us)
{
	struct span *spans = clock->spans;

	if (clock->count == MOST_SPANS) {
		spans[1].least_offset_us = MIN(spans[0].least_offset_us, spans[1].least_offset_us);
		spans[1].most_offset_us = MAX(spans[0].most_offset_us, spans[1].most_offset_us);
		memmove(spans, spans + 1, (size_t)--clock->count * sizeof *spans);
	}
	spans[clock->count++] = (struct span){ now_us, clock->offset_us, clock->offset_us };
	clock->offset_us = offset_us;
}

int64_t
clock_now_us(struct receipts *receipts)
{
	struct clock_state *clock = receipts->clock;
	int64_t now_us = unix_us(), real = real_us(clock);
	int64_t jump_us = now_us - real - clock->offset_us;

	if (llabs(jump_us) >= JUMP_US) {
		if (receipts->serving)
			log_event("clock-jumped", "seconds=%lld", (long long)(jump_us / 1000000));
		note_jump(clock, real, now_us - real);
		save(receipts);
	} else if (real - clock->saved_us >= SAVE_INTERVAL_US) {
		save(receipts);
	}
	return now_us;
}

int64_t
clock_lasting_us(struct receipts *receipts)
{
	int64_t now_us = clock_now_us(receipts);

	return now_us + MAX(receipts->saved_offset_us - receipts->clock->offset_us, 0);
}

struct readings
clock_readings(struct receipts *receipts, int64_t last_ms)
{
	const struct clock_state *clock = receipts->clock;
	int64_t now_us = clock_now_us(receipts), real = real_us(clock), last_us = last_ms * 1000;
	struct readings readings = { MIN(now_us, real + clock->offset_us) - last_us, now_us };

	for (int64_t i = clock->count; i-- > 0 && clock->spans[i].until_us > real - last_us;) {
		const struct span *span = &clock->spans[i];

		readings.lowest = MIN(readings.lowest, real - last_us + span->least_offset_us);
		readings.highest = MAX(readings.highest, span->until_us + span->most_offset_us);
	}
	return readings;
}

static bool
read_start(const char *path, void *out, size_t size)
{
	MG_AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd != -1 && read(fd, out, size) == (ssize_t)size;
}

static bool
load(struct clock_state *clock)
{
	struct clock_file file;
	struct mg_id checksum;

	if (!read_start(CLOCK_PATH, &file, sizeof file))
		return false;
	checksum = mg_id_hash(&file.state, sizeof file.state);
	if (!mg_id_equal(&checksum, &file.checksum) || (uint64_t)file.state.count > MOST_SPANS)
		return false;
	*clock = file.state;
	return true;
}

bool
clock_open(struct receipts *receipts, struct mg_error *error)
{
	struct clock_state *clock = receipts->clock = calloc(1, sizeof *clock);
	char boot_id[sizeof clock->boot_id] = "";
	bool known_boot = read_start("/proc/sys/kernel/random/boot_id", boot_id, 36), loaded;
	struct stat journal;

	if (clock == NULL)
		return mg_fail_errno(error, "could not set up the clock");
	loaded = load(clock);
	if (!loaded) {
		/* The last write to the receipts, and their last stamp, are then all that is known.
		 */
		int64_t stamp = receipts->ledger.last_stamp, real = real_us(clock);
		int64_t last_us =
		    stat(JOURNAL_PATH, &journal) == 0 ? journal.st_mtime * 1000000 : unix_us();

		clock->offset_us = MAX(stamp, last_us) - real;
		note_jump(clock, real, last_us - real);
	}
	receipts->saved_offset_us = clock->offset_us;
	if (!loaded || !known_boot || memcmp(boot_id, clock->boot_id, sizeof boot_id) != 0) {
		if (loaded)
			clock->boot_us += clock->saved_us - real_us(clock);
		memcpy(clock->boot_id, boot_id, sizeof boot_id);
		save(receipts);
	}
	clock_now_us(receipts);
	receipts->serving = true;
	return true;
}
