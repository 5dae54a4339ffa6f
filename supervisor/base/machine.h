/* supervisor/base/machine.h: how large the machine is, or the container that mgd runs in. */
#pragma once
#include <stdint.h>

struct machine {
	int64_t cores; /* a part of one counts as one */
	int64_t memory_bytes;
};

/* The least that mgd's CPU affinity, the machine's memory and each cgroup above mgd allow. */
struct machine machine_measure(void);
