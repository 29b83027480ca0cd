# The kernel's headers that number the system calls of 64-bit and of 32-bit programs.
set(syscall_header_64 asm/unistd_64.h)
set(syscall_header_32 asm/unistd_32.h)
