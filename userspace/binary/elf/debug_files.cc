#include "userspace/binary/elf/debug_files.h"

#include <lzma.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <vector>

namespace everflame {
namespace {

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

// A .gnu_debuglink.
struct DebugLink {
  std::string name;  // Empty if there is none.
  uint32_t checksum = 0;
};

DebugLink ReadDebugLink(const ElfFile& elf) {
  const std::vector<uint8_t> link = ReadNamedSection(elf, ".gnu_debuglink", kMaxLinkBytes);
  ByteReader reader(link);
  const std::string_view name = reader.ReadString();
  reader.Seek((reader.position() + 3) & ~size_t{3});
  const auto checksum = reader.Read<uint32_t>();
  if (!reader.ok() || name.find('/') != std::string_view::npos) return {};
  return {std::string(name), checksum};
}

std::shared_ptr<const ElfFile> FirstMatch(const ElfFile& elf, const DebugSearch& search,
                                          const RootDirectory* root,
                                          const std::function<bool(const ElfFile&)>& is_proven) {
  const auto matches = [&](const auto& candidate) {
    return search.may_match(*candidate) && is_proven(*candidate);
  };
  if (const auto& candidates = elf.candidates()) {
    const auto found = std::ranges::find_if(*candidates, matches);
    return found == candidates->end() ? nullptr : *found;
  }
  if (search.paths.empty()) return nullptr;
  const absl::StatusOr<RootDirectory> own_root = RootDirectory::Open("/");
  for (const RootDirectory* tree : {root, own_root.ok() ? &*own_root : nullptr}) {
    if (tree == nullptr) continue;
    for (const std::string& path : search.paths) {
      if (tree != root && !IsInDebugDirectory(path)) continue;
      absl::StatusOr<Descriptor> file = tree->OpenRegularFile(path);
      if (!file.ok()) continue;
      const auto candidate = ElfFile::Open(*std::move(file));
      if (candidate.ok() && matches(*candidate)) return *candidate;
    }
  }
  return nullptr;
}

}  // namespace

bool IsInDebugDirectory(std::string_view path) {
  return path.starts_with(kDebugDirectory) &&
         path.substr(kDebugDirectory.size()).starts_with('/') &&
         path.find("/../") == std::string_view::npos;
}

bool HasSplitDwarf(const ElfFile& elf) {
  constexpr uint8_t kSkeletonUnit = 4;
  const ElfFile::Section* info = elf.FindSection(".debug_info");
  if (info == nullptr || !elf.FindSection(".debug_addr")) return false;
  if (elf.FindSection(".debug_gnu_pubnames") || elf.FindSection(".debug_pubnames")) return true;
  std::array<uint8_t, 7> header{};  // A length, a version, and from version 5 on a type.
  elf.Read(info->header.sh_offset, header);
  return header[4] == 4 || (header[4] == 5 && header[6] == kSkeletonUnit);
}

DebugSearch SearchForDebugFile(const ElfFile& elf, const std::string& path) {
  DebugSearch search;
  if (!elf.build_id().empty()) search.paths.push_back(PathByBuildId(elf.build_id()));
  if (const std::string name = ReadDebugLink(elf).name; !name.empty() && path.starts_with('/')) {
    const std::string directory = path.substr(0, path.rfind('/'));
    search.paths.push_back(fmt::format("{}/{}", directory, name));
    search.paths.push_back(fmt::format("{}/.debug/{}", directory, name));
    search.paths.push_back(fmt::format("{}{}/{}", kDebugDirectory, directory, name));
  }
  search.may_match = [&elf](const ElfFile& candidate) {
    // A link may bear the name of the stripped file itself.
    if (!candidate.FindSection(".symtab") && !candidate.FindSection(".debug_info")) return false;
    if (candidate.size() == elf.size() && candidate.FindSection(".gnu_debuglink")) return false;
    return elf.build_id().empty() || candidate.build_id() == elf.build_id();
  };
  return search;
}

DebugSearch SearchForSupplementaryFile(const ElfFile& elf) {
  const std::vector<uint8_t> link = ReadNamedSection(elf, ".gnu_debugaltlink", kMaxLinkBytes);
  ByteReader reader(link);
  const std::string_view path = reader.ReadString();
  std::string id;
  for (const uint8_t byte : reader.Take(reader.remaining())) id += fmt::format("{:02x}", byte);
  DebugSearch search{.may_match = [id](const ElfFile& candidate) {
    return !id.empty() && candidate.build_id() == id;
  }};
  if (id.empty()) return search;

  search.paths.push_back(PathByBuildId(id));
  if (path.starts_with('/')) {
    search.paths.emplace_back(path);
  } else if (const size_t shared = path.find(".dwz/"); shared != std::string_view::npos) {
    search.paths.push_back(fmt::format("{}/{}", kDebugDirectory, path.substr(shared)));
  }
  return search;
}

std::shared_ptr<const ElfFile> FindDebugFile(const ElfFile& elf, const std::string& path,
                                             const RootDirectory* root) {
  return FirstMatch(elf, SearchForDebugFile(elf, path), root, [&](const ElfFile& candidate) {
    return !elf.build_id().empty() || HasChecksum(candidate, ReadDebugLink(elf).checksum);
  });
}

std::shared_ptr<const ElfFile> FindSupplementaryFile(const ElfFile& elf,
                                                     const RootDirectory* root) {
  return FirstMatch(elf, SearchForSupplementaryFile(elf), root,
                    [](const ElfFile&) { return true; });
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
