/* supervisor/base/machine.h: how large the machine is, or the container that mgd runs in. */
#pragma once
#include <stdint.h>

struct machine {
	int64_t cores; /* a part of one counts as one */
	int64_t memory_bytes;
	int64_t processes, descriptors; /* the first counts threads too */
};

/* The least that the machine, mgd's CPU affinity and resource limits, and each cgroup above mgd
 * allow. */
struct machine machine_measure(void);
