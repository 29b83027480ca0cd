#include "userspace/binary/debug_files.h"

#include <lzma.h>
#include <zlib.h>

#include <functional>
#include <vector>

namespace everflame {
namespace {

constexpr std::string_view kDebugDirectory = "/usr/lib/debug";
constexpr size_t kMaxLinkBytes = 4096;
constexpr uint64_t kMaxChecksummedBytes = 512 << 20;
constexpr size_t kMaxMiniDebugInfoBytes = 16 << 20;
constexpr uint64_t kMaxXzMemory = 80 << 20;  // What `xz -9` reserves; little of it is touched.

std::vector<uint8_t> ReadNamedSection(const ElfFile& elf, std::string_view name, size_t max_bytes) {
  const ElfFile::Section* section = elf.FindSection(name);
  if (section == nullptr) return {};
  return elf.ReadSection(*section, max_bytes).value_or(std::vector<uint8_t>());
}

bool HasChecksum(const ElfFile& elf, uint32_t expected) {
  if (elf.size() > kMaxChecksummedBytes) return false;
  std::vector<uint8_t> buffer(64 << 10);
  uLong checksum = 0;
  for (uint64_t offset = 0; offset < elf.size(); offset += buffer.size()) {
    checksum = crc32_z(checksum, buffer.data(), elf.Read(offset, buffer));
  }
  return checksum == expected;
}

std::string PathByBuildId(const std::string& id) {
  return fmt::format("{}/.build-id/{}/{}.debug", kDebugDirectory, id.substr(0, 2), id.substr(2));
}

std::shared_ptr<const ElfFile> OpenFirstMatch(const std::vector<std::string>& paths,
                                              const RootDirectory* root,
                                              const std::function<bool(const ElfFile&)>& matches) {
  if (paths.empty()) return nullptr;
  const absl::StatusOr<RootDirectory> own_root = RootDirectory::Open("/");
  for (const RootDirectory* tree : {root, own_root.ok() ? &*own_root : nullptr}) {
    if (tree == nullptr) continue;
    for (const std::string& path : paths) {
      // The target chooses these paths, so outside its root it may point only at debug files.
      const bool in_debug_directory = path.starts_with(fmt::format("{}/", kDebugDirectory)) &&
                                      path.find("/../") == std::string::npos;
      if (tree != root && !in_debug_directory) continue;
      absl::StatusOr<Descriptor> file = tree->OpenRegularFile(path);
      if (!file.ok()) continue;
      const auto elf = ElfFile::Open(*std::move(file));
      if (elf.ok() && matches(**elf)) return *elf;
    }
  }
  return nullptr;
}

}  // namespace

std::shared_ptr<const ElfFile> FindDebugFile(const ElfFile& elf, const std::string& path,
                                             const RootDirectory* root) {
  std::vector<std::string> paths;
  if (!elf.build_id().empty()) paths.push_back(PathByBuildId(elf.build_id()));

  const std::vector<uint8_t> link = ReadNamedSection(elf, ".gnu_debuglink", kMaxLinkBytes);
  ByteReader reader(link);
  const std::string_view name = reader.ReadString();
  reader.Seek((reader.position() + 3) & ~size_t{3});
  const auto checksum = reader.Read<uint32_t>();
  if (reader.ok() && name.find('/') == std::string_view::npos && path.starts_with('/')) {
    const std::string directory = path.substr(0, path.rfind('/'));
    paths.push_back(fmt::format("{}/{}", directory, name));
    paths.push_back(fmt::format("{}/.debug/{}", directory, name));
    paths.push_back(fmt::format("{}{}/{}", kDebugDirectory, directory, name));
  }
  return OpenFirstMatch(paths, root, [&](const ElfFile& candidate) {
    // A link may bear the name of the stripped file itself.
    if (!candidate.FindSection(".symtab") && !candidate.FindSection(".debug_info")) return false;
    if (candidate.size() == elf.size() && candidate.FindSection(".gnu_debuglink")) return false;
    return elf.build_id().empty() ? HasChecksum(candidate, checksum)
                                  : candidate.build_id() == elf.build_id();
  });
}

std::shared_ptr<const ElfFile> FindSupplementaryFile(const ElfFile& elf,
                                                     const RootDirectory* root) {
  const std::vector<uint8_t> link = ReadNamedSection(elf, ".gnu_debugaltlink", kMaxLinkBytes);
  ByteReader reader(link);
  const std::string_view path = reader.ReadString();
  std::string id;
  for (const uint8_t byte : reader.Take(reader.remaining())) id += fmt::format("{:02x}", byte);
  if (id.empty()) return nullptr;

  std::vector<std::string> paths = {PathByBuildId(id)};
  if (path.starts_with('/')) {
    paths.emplace_back(path);
  } else if (const size_t shared = path.find(".dwz/"); shared != std::string_view::npos) {
    paths.push_back(fmt::format("{}/{}", kDebugDirectory, path.substr(shared)));
  }
  return OpenFirstMatch(paths, root,
                        [&](const ElfFile& candidate) { return candidate.build_id() == id; });
}

std::shared_ptr<const ElfFile> OpenMiniDebugInfo(const ElfFile& elf) {
  const std::vector<uint8_t> packed =
      ReadNamedSection(elf, ".gnu_debugdata", kMaxMiniDebugInfoBytes);
  lzma_stream stream = LZMA_STREAM_INIT;
  if (packed.empty() || lzma_stream_decoder(&stream, kMaxXzMemory, 0) != LZMA_OK) return nullptr;
  stream.next_in = packed.data();
  stream.avail_in = packed.size();
  std::vector<uint8_t> image;
  lzma_ret result = LZMA_OK;
  while (result == LZMA_OK && stream.total_out < kMaxMiniDebugInfoBytes) {
    stream.avail_out = 64 << 10;
    image.resize(stream.total_out + stream.avail_out);
    stream.next_out = image.data() + stream.total_out;
    result = lzma_code(&stream, LZMA_FINISH);
  }
  image.resize(stream.total_out);
  lzma_end(&stream);
  return result == LZMA_STREAM_END ? ElfFile::FromBytes(image).value_or(nullptr) : nullptr;
}

}  // namespace everflame
