#include "userspace/history/piece_codec.h"

#include "userspace/history/directory.h"
#include "userspace/profile/gzip.h"
#include "userspace/profile/idle.h"
#include "userspace/profile/pprof.h"
#include "userspace/profile/proto_wire.h"

namespace everflame {
namespace {

constexpr uint32_t kTotalsField = 1000;
constexpr size_t kMaxPieceMessageBytes = 64 << 20;

absl::StatusOr<Profile> DecodeSection(std::string_view content, PieceSection section) {
  if (section == PieceSection::kStacks) {
    ASSIGN_OR_RETURN(const std::string message, Gunzip(content, kMaxPieceMessageBytes));
    return DecodePprof(message);
  }
  ASSIGN_OR_RETURN(const std::string start, GunzipFirstMember(content, kMaxPieceMessageBytes));
  bool malformed = false;
  ProtoField field;
  if (!ProtoReader(start, malformed).Next(field) || field.id != kTotalsField) {
    return InvalidInput("it does not begin with its totals");
  }
  return DecodePprof(field.bytes);
}

}  // namespace

std::string EncodePiece(const Profile& stacks, const Profile& totals) {
  ProtoWriter start;
  start.Bytes(kTotalsField, EncodeUncompressedPprof(totals));
  std::string content = Gzip(start.bytes()) + EncodePprof(stacks);
  content.shrink_to_fit();
  return content;
}

absl::StatusOr<Profile> ReadPiece(const Piece& piece, PieceSection section) {
  std::string from_file;
  if (piece.file) {
    ASSIGN_OR_RETURN(from_file, piece.file->Read());
  }
  absl::StatusOr<Profile> profile =
      DecodeSection(piece.file ? from_file : *piece.in_memory, section);
  if (!profile.ok()) return absl::DataLossError(profile.status().message());
  if (profile->start_unix_ns != piece.start_unix_ns) {
    return absl::DataLossError("it is not of the time that its name says");
  }
  MarkIdle(*profile);  // Format 1 does not promise the label.
  return profile;
}

}  // namespace everflame
