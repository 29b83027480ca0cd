// hanging_fs FILE DIRECTORY OPERATION mounts a FUSE file system in which every name is FILE. While
// a file "hang" exists, it takes Everflame's requests of that kind (lookup, getattr, open, read or
// flush) and does not answer them, so that not even SIGKILL frees the caller. Others are served.
// The kind "page" is the kernel's reads into the page cache, for whichever process.
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "tests/workloads/workload.h"

enum { kFileNode = 2, kMaxHeld = 1024, kMaxReadBytes = 128 << 10 };

struct request {
  struct fuse_in_header header;
  struct fuse_read_in read;
  char rest[FUSE_MIN_READ_BUFFER];
};

static int device;
static int file;

static int is_from_everflame(const struct request* request) {
  char text[64];
  snprintf(text, sizeof(text), "/proc/%u/comm", request->header.pid);
  const int name = open(text, O_RDONLY);
  const int matches = name >= 0 && read(name, text, 9) == 9 && memcmp(text, "everflame", 9) == 0;
  if (name >= 0) close(name);
  return matches;
}

static void reply(const struct request* request, int error, void* body, size_t bytes) {
  struct fuse_out_header header = {sizeof(header) + bytes, -error, request->header.unique};
  (void)!writev(device, (struct iovec[]){{&header, sizeof(header)}, {body, bytes}}, 2);
}

static struct fuse_attr attributes_of(uint64_t node) {
  const uint32_t type = node == kFileNode ? S_IFREG : S_IFDIR;
  return (struct fuse_attr){
      .ino = node, .size = lseek(file, 0, SEEK_END), .mode = type | 0755, .nlink = 1};
}

#define ANSWER(type, ...) reply(request, 0, &(struct type){__VA_ARGS__}, sizeof(struct type))

static void serve(const struct request* request) {
  static char data[kMaxReadBytes];
  const uint32_t opcode = request->header.opcode;
  if (opcode == FUSE_INIT) {
    ANSWER(fuse_init_out, .major = FUSE_KERNEL_VERSION, .minor = 31, .max_write = 4096);
  } else if (opcode == FUSE_LOOKUP) {
    ANSWER(fuse_entry_out, .nodeid = kFileNode, .attr = attributes_of(kFileNode));
  } else if (opcode == FUSE_GETATTR) {
    ANSWER(fuse_attr_out, .attr = attributes_of(request->header.nodeid));
  } else if (opcode == FUSE_STATFS) {
    ANSWER(fuse_statfs_out, .st.bsize = 4096);
  } else if (opcode == FUSE_OPEN) {
    ANSWER(fuse_open_out,
           .open_flags = FOPEN_KEEP_CACHE | (is_from_everflame(request) ? FOPEN_DIRECT_IO : 0));
  } else if (opcode == FUSE_READ) {
    REQUIRE(request->read.size <= sizeof(data));
    reply(request, 0, data, pread(file, data, request->read.size, (off_t)request->read.offset));
  } else if (opcode != FUSE_FORGET && opcode != FUSE_BATCH_FORGET && opcode != FUSE_INTERRUPT) {
    reply(request, opcode == FUSE_FLUSH || opcode == FUSE_RELEASE ? 0 : ENOSYS, NULL, 0);
  }
}

static uint32_t opcode_named(const char* name) {
  static const char* const kNames[] = {[FUSE_LOOKUP] = "lookup",
                                       [FUSE_GETATTR] = "getattr",
                                       [FUSE_OPEN] = "open",
                                       [FUSE_READ] = "read",
                                       [FUSE_FLUSH] = "flush"};
  uint32_t opcode = FUSE_FLUSH;
  while (opcode > 0 && (kNames[opcode] == NULL || strcmp(kNames[opcode], name) != 0)) --opcode;
  return opcode;
}

// Everflame's own reads bypass the cache, and name a lock owner.
static int fills_page(const struct request* request) {
  return request->header.opcode == FUSE_READ && !(request->read.read_flags & FUSE_READ_LOCKOWNER);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 4);
  const int holds_pages = strcmp(argv[3], "page") == 0;
  const uint32_t hanging_opcode = opcode_named(holds_pages ? "read" : argv[3]);
  file = open(argv[1], O_RDONLY);
  device = open("/dev/fuse", O_RDWR);
  REQUIRE(hanging_opcode != 0 && file >= 0 && device >= 0);
  char options[96];
  snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
  REQUIRE(mount("hanging_fs", argv[2], "fuse", 0, options) == 0);
  report("mounted", 1);

  static struct request held[kMaxHeld];
  for (int count = 0; count < kMaxHeld;) {
    const int has_request = poll(&(struct pollfd){device, POLLIN, 0}, 1, 20) > 0;
    const int hangs = access("hang", F_OK) == 0;
    while (!hangs && count > 0) serve(&held[--count]);
    struct request* request = &held[count];
    if (!has_request || read(device, request, sizeof(*request)) < 0) continue;
    if (hangs && request->header.opcode == hanging_opcode &&
        (holds_pages ? fills_page(request) : is_from_everflame(request))) {
      report("held", ++count);
    } else {
      serve(request);
    }
  }
  return 1;
}
