// For LD_PRELOAD: bpf() fails to load the programs that $REFUSE_TO_LOAD names, and to attach to a
// tracepoint those that $REFUSE_TO_ATTACH names. The kernel keeps 15 bytes of a name.
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

typedef long (*system_call)(long, ...);

static int is_listed(const char* variable, const char* name) {
  const char* list = getenv(variable);
  return list != NULL && name[0] != '\0' && strstr(list, name) != NULL;
}

static int is_refused(system_call real, int command, const union bpf_attr* request) {
  if (command == BPF_PROG_LOAD) return is_listed("REFUSE_TO_LOAD", request->prog_name);
  if (command != BPF_RAW_TRACEPOINT_OPEN && command != BPF_LINK_CREATE) return 0;
  struct bpf_prog_info program = {0};
  union bpf_attr question = {0};
  question.info.bpf_fd =
      command == BPF_LINK_CREATE ? request->link_create.prog_fd : request->raw_tracepoint.prog_fd;
  question.info.info_len = sizeof(program);
  question.info.info = (unsigned long)&program;
  real(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &question, sizeof(question));
  return is_listed("REFUSE_TO_ATTACH", program.name);
}

long syscall(long number, ...) {
  long word[6];
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < 6; ++i) word[i] = va_arg(arguments, long);
  va_end(arguments);
  const system_call real = (system_call)dlsym(RTLD_NEXT, "syscall");
  if (number == SYS_bpf && is_refused(real, (int)word[0], (const union bpf_attr*)word[1])) {
    errno = EACCES;
    return -1;
  }
  return real(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}
