#include "userspace/history/block_codec.h"

#include "userspace/history/directory.h"
#include "userspace/profile/codec/gzip.h"
#include "userspace/profile/codec/pprof.h"
#include "userspace/profile/codec/proto_wire.h"
#include "userspace/profile/idle.h"

namespace everflame {
namespace {

constexpr uint32_t kTotalsField = 1000;
constexpr size_t kMaxBlockMessageBytes = 64 << 20;

absl::StatusOr<Profile> DecodeSection(std::string_view content, BlockSection section) {
  if (section == BlockSection::kStacks) {
    ASSIGN_OR_RETURN(const std::string message, Gunzip(content, kMaxBlockMessageBytes));
    return DecodePprof(message);
  }
  ASSIGN_OR_RETURN(const std::string start, GunzipFirstMember(content, kMaxBlockMessageBytes));
  bool malformed = false;
  ProtoField field;
  if (!ProtoReader(start, malformed).Next(field) || field.id != kTotalsField) {
    return InvalidInput("it does not begin with its totals");
  }
  return DecodePprof(field.bytes);
}

}  // namespace

std::string EncodeBlock(const Profile& stacks, const Profile& totals) {
  ProtoWriter start;
  start.Bytes(kTotalsField, EncodeUncompressedPprof(totals));
  std::string content = Gzip(start.bytes()) + EncodePprof(stacks);
  content.shrink_to_fit();
  return content;
}

absl::StatusOr<Profile> ReadBlock(const Block& block, BlockSection section) {
  std::string from_file;
  if (block.file) {
    ASSIGN_OR_RETURN(from_file, block.file->Read());
  }
  absl::StatusOr<Profile> profile =
      DecodeSection(block.file ? from_file : *block.in_memory, section);
  if (!profile.ok()) return absl::DataLossError(profile.status().message());
  if (profile->start_unix_ns != block.start_unix_ns) {
    return absl::DataLossError("it is not of the time that its name says");
  }
  MarkIdle(*profile);  // Format 1 does not promise the label.
  return profile;
}

}  // namespace everflame
