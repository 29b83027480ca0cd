// moves_code same|changed SECONDS: replaces its own code with a copy in anonymous memory, as
// helpers for huge pages do, and works there. A changed copy differs in a function that it never
// calls.
#include <elf.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "tests/workloads/workload.h"

extern const char __ehdr_start[];  // NOLINT(bugprone-reserved-identifier)

FRAME static void never_called(void) { puts("never"); }
FRAME static void moved_inner(double seconds) { report("moved_inner", spin(seconds)); }
FRAME static void moved_outer(double seconds) { moved_inner(seconds); }

static void move_segment(const Elf64_Phdr* segment, int change) {
  const uintptr_t page = getauxval(AT_PAGESZ);
  char* start = (char*)((uintptr_t)(__ehdr_start + segment->p_vaddr) / page * page);
  const size_t size =
      (__ehdr_start + segment->p_vaddr + segment->p_memsz - start + page - 1) / page * page;
  char* copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(copy != MAP_FAILED);
  memcpy(copy, start, size);
  ((unsigned char*)copy)[(char*)never_called - start] ^= (unsigned char)change;
  REQUIRE(mprotect(copy, size, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
  REQUIRE(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
  REQUIRE(mprotect(start, size, PROT_READ | PROT_EXEC) == 0);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  const Elf64_Phdr* segments = (const Elf64_Phdr*)getauxval(AT_PHDR);
  for (size_t i = 0; i < getauxval(AT_PHNUM); ++i) {
    if (segments[i].p_type != PT_LOAD || (segments[i].p_flags & PF_X) == 0) continue;
    move_segment(&segments[i], strcmp(argv[1], "changed") == 0);
  }
  report("ready", 1);
  moved_outer(atof(argv[2]));
  return 0;
}
