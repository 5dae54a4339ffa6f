#include "worker/process/image.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE ((uintptr_t)2 << 20)
#define ADVICE_COLLAPSE 25 /* MADV_COLLAPSE, which is newer than Debian 12's headers */

/* From the linker: where the program begins, and where its code ends. */
extern char __ehdr_start[], __etext[];

/* Any step may fail, which leaves the code where it was. Not under ASan, which is never static. */
void
image_pin(void)
{
#ifndef __SANITIZE_ADDRESS__
	uintptr_t start = (uintptr_t)__ehdr_start;
	char *room, *copy;

	if (start % HUGE_PAGE != 0 || (uintptr_t)__etext - start < HUGE_PAGE)
		return;
	room =
	    mmap(NULL, 2 * HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (room == MAP_FAILED)
		return;
	copy = room + (HUGE_PAGE - (uintptr_t)room % HUGE_PAGE) % HUGE_PAGE;
	madvise(copy, HUGE_PAGE, MADV_HUGEPAGE);
	memcpy(copy, __ehdr_start, HUGE_PAGE);
	/* Collapsing proves that the page is a huge one: a fork would copy small ones one by one.
	 */
	if (madvise(copy, HUGE_PAGE, ADVICE_COLLAPSE) == 0 &&
	    mprotect(copy, HUGE_PAGE, PROT_READ | PROT_EXEC) == 0)
		mremap(copy, HUGE_PAGE, HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, __ehdr_start);
	munmap(room, 2 * HUGE_PAGE);
#endif
}
