// The tables that Go writes, for a few functions. GO is 116, 118 or 120. A real program has
// half a megabyte of them, in which a random change would hardly ever be read.
#if GO == 116
#define MAGIC 0xfffffffa
#define WORD .quad
#define CODE(address) address
#define DATA(address) address
#else
#define MAGIC 0xfffffff0 + GO / 120
#define WORD .long
#define CODE(address) address - text
#define DATA(address) address - function_data
#endif
#define FUNCTIONS work, systemstack, cgocallback, clone, goexit

  .text
  .globl text
text:
  .irp name, FUNCTIONS
\name:
  push %rbp
  mov %rsp, %rbp
  syscall
  call work
  pop %rbp
  ret
  .endr

  .section .rodata
function_data:
  .irp caller_pc, 0, 4
#if GO == 120
  .long 0, name_clone - names, \caller_pc, 1
#else
  .long 0, 0, 0, name_clone - names, \caller_pc
#endif
  .endr

  .section .noptrdata, "aw"
  .quad 0, header, names
  .fill 20, 8
  .quad text
  .fill 15, 8
  .quad function_data, 0, function_data

  .section .gopclntab, "a"
header:
  .long MAGIC
  .byte 0, 0, 1, 8
  .quad 5, 1
#if GO != 116
  .quad text
#endif
  .quad names - header, units - header, files - header, values - header, functions - header
names:
  .irp name, FUNCTIONS
name_\name:
  .asciz "runtime.\name"
  .endr
units:
  .long 0
files:
  .asciz "main.go"
values:
  .byte 0
sizes:
  .byte 2, 1, 16, 11, 15, 1, 0
file_numbers:
  .byte 2, 13, 0
lines:
  .byte 20, 4, 2, 9, 0
inline_indexes:
  .byte 0, 4, 2, 2, 2, 5, 3, 2, 0
  .balign 8
functions:
  .irp name, FUNCTIONS
  WORD CODE(\name), record_\name - functions
  .endr
  .irp name, FUNCTIONS
  .balign 8
record_\name:
  WORD CODE(\name)
  .long name_\name - names, 0, 0, sizes - values, file_numbers - values, lines - values, 3, 0
#if GO == 120
  .long 1
#endif
  .byte 0, 0, 0, 4
  .long 0, 0, inline_indexes - values
  WORD 0, 0, 0, DATA(function_data)
  .endr
