#include "exporters/push/profile_parts.h"

#include <absl/random/random.h>

#include <algorithm>

#include "exporters/push/queue.pb.h"
#include "userspace/base/text.h"
#include "userspace/profile/codec/gzip.h"
#include "userspace/profile/codec/pprof.h"
#include "userspace/profile/importer.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

using Parts = std::vector<ProfilePart>;

std::array<uint8_t, 16> RandomUuid() {
  thread_local absl::BitGen random;
  std::array<uint8_t, 16> id{};
  for (uint8_t& byte : id) byte = absl::Uniform<uint8_t>(random);
  id[6] = (id[6] & 0x0f) | 0x40;  // Version 4.
  id[8] = (id[8] & 0x3f) | 0x80;
  return id;
}

// Has `samples`, and the sum of `folded` in one more.
Profile WithOnly(const Profile& whole, std::span<const Profile::Sample> samples,
                 std::span<const Profile::Sample> folded = {}) {
  ProfileBuilder builder(whole.types);
  ProfileImporter importer(whole, builder);
  for (const Profile::Sample& sample : samples) {
    builder.AddSample(importer.ImportStack(sample.stack), importer.ImportLabels(sample.labels),
                      sample.values);
  }
  for (const Profile::Sample& sample : folded) {
    const Profile::Id root = builder.AddNamedLocation(names::kTruncatedFrame);
    builder.AddSample(builder.AddStack({&root, 1}), importer.ImportLabels(sample.labels),
                      sample.values);
  }
  Profile part = std::move(builder).Build();
  CopyHeader(whole, part);
  return part;
}

// A store would show each part of a snapshot as all that there was. So a snapshot stays whole, and
// the smaller half of its samples lose their stacks.
Profile WithFewerStacks(const Profile& snapshot) {
  std::vector<Profile::Sample> samples = snapshot.samples;
  std::ranges::sort(samples, std::greater(), [](auto& sample) { return sample.values[0]; });
  const size_t kept = (samples.size() - 1) / 2;
  return WithOnly(snapshot, std::span(samples).first(kept), std::span(samples).subspan(kept));
}

// Appends `profile` to `parts` under the name and labels of `part`, halved until it fits.
void AddParts(const Profile& profile, ProfilePart part, size_t max_bytes, Parts& parts) {
  const std::span samples(profile.samples);
  if (samples.size() <= ProfilePart::kMaxSamples) {
    const std::string pprof = EncodeUncompressedPprof(profile);
    if (pprof.size() <= max_bytes || samples.size() <= 1) {
      part.id = RandomUuid();
      part.gzipped_pprof = Gzip(pprof);
      part.gzipped_pprof.shrink_to_fit();
      part.plain_bytes = pprof.size();
      part.samples = samples.size();
      parts.push_back(std::move(part));
      return;
    }
  }
  if (profile.duration_ns == 0) {
    return AddParts(WithFewerStacks(profile), std::move(part), max_bytes, parts);
  }
  // A store may take two profiles of one series and one millisecond for replicas, and keep one.
  // Each halving sets another bit of an offset, so no two parts get the same time.
  const int64_t offset_ns = kMillisecond << part.halvings++;
  AddParts(WithOnly(profile, samples.first(samples.size() / 2)), part, max_bytes, parts);
  Profile rest = WithOnly(profile, samples.subspan(samples.size() / 2));
  rest.start_unix_ns += offset_ns;
  AddParts(rest, std::move(part), max_bytes, parts);
}

void SavePart(const ProfilePart& part, queue::Part& saved) {
  saved.set_name(part.name);
  for (const auto& [name, value] : part.labels) {
    queue::Label& label = *saved.add_labels();
    label.set_name(name);
    label.set_value(value);
  }
  saved.set_id(part.id.data(), part.id.size());
  saved.set_content(part.gzipped_pprof);
  saved.set_plain_bytes(part.plain_bytes);
  saved.set_halvings(part.halvings);
}

ProfilePart RestorePart(const queue::Part& saved) {
  constexpr uint32_t kMaxHalvings = 16;
  ProfilePart part{.name = saved.name(),
                   .gzipped_pprof = saved.content(),
                   .plain_bytes = saved.plain_bytes(),
                   .halvings = static_cast<int>(std::min(saved.halvings(), kMaxHalvings))};
  for (const queue::Label& label : saved.labels()) part.labels[label.name()] = label.value();
  std::copy_n(saved.id().begin(), std::min(saved.id().size(), part.id.size()), part.id.begin());
  return part;
}

Payloads Pack(Parts parts, size_t max_bytes, PartsFormat format);

class PartsPayload final : public Payload {
 public:
  PartsPayload(Parts parts, PartsFormat format) : parts_(std::move(parts)), format_(format) {
    for (const ProfilePart& part : parts_) {
      plain_bytes_ += part.plain_bytes;
      held_bytes_ += part.HeldBytes();
    }
  }

  std::string Body() const override { return format_.write(parts_); }

  Payloads Divide() const override {
    // Parts stay whole, and so keep their ids, for as long as there are several.
    if (parts_.size() > 1) return Pack(parts_, plain_bytes_ / 2, format_);
    const ProfilePart& whole = parts_.front();
    const Profile profile = whole.Decode();
    if (profile.samples.size() <= 1) return {};
    Parts halves;
    AddParts(profile, {.name = whole.name, .labels = whole.labels, .halvings = whole.halvings},
             plain_bytes_ * 3 / 4, halves);
    return Pack(std::move(halves), 0, format_);
  }

  std::unique_ptr<Payload> Only(std::span<const size_t> indices) const override {
    Parts chosen;
    for (const size_t index : indices) {
      if (index < parts_.size()) chosen.push_back(parts_[index]);
    }
    return chosen.empty() ? nullptr : std::make_unique<PartsPayload>(std::move(chosen), format_);
  }

  void Save(queue::Request& request) const override {
    for (const ProfilePart& part : parts_) SavePart(part, *request.add_parts());
  }

  size_t series_count() const override { return parts_.size(); }
  size_t held_bytes() const override { return held_bytes_; }
  size_t plain_bytes() const override { return plain_bytes_; }

 private:
  Parts parts_;
  PartsFormat format_;
  size_t held_bytes_ = 0;
  size_t plain_bytes_ = 0;
};

Payloads Pack(Parts parts, size_t max_bytes, PartsFormat format) {
  Payloads payloads;
  for (auto next = parts.begin(); next != parts.end();) {
    Parts batch;
    size_t bytes = 0;
    do {
      bytes += next->plain_bytes;
      batch.push_back(std::move(*next++));
    } while (next != parts.end() && batch.size() < format.max_parts &&
             bytes + next->plain_bytes <= max_bytes);
    payloads.push_back(std::make_unique<PartsPayload>(std::move(batch), format));
  }
  return payloads;
}

}  // namespace

Profile ProfilePart::Decode() const {
  const absl::StatusOr<std::string> pprof = Gunzip(gzipped_pprof, plain_bytes);
  return pprof.ok() ? DecodePprof(*pprof).value_or(Profile{}) : Profile{};
}

size_t ProfilePart::HeldBytes() const {
  size_t bytes = sizeof(*this) + gzipped_pprof.size();
  for (const auto& label : labels) bytes += sizeof(label) + label.second.size();
  return bytes;
}

std::string ProfilePart::IdText() const {
  std::string text;
  for (size_t i = 0; i < id.size(); ++i) {
    text += fmt::format("{}{:02x}", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", id[i]);
  }
  return text;
}

std::vector<ProfilePart> PartsOfWindow(const Profile& window, const StoreLabels& common,
                                       size_t max_bytes, Dialect dialect) {
  Parts parts;
  const auto add = [&](std::string_view name, const StoreLabels& own, const Profile& profile) {
    ProfilePart part{.name = std::string(name), .labels = own};
    part.labels.insert(common.begin(), common.end());
    std::erase_if(part.labels, [](const auto& label) {
      return label.second.empty() || label.first.starts_with("__");
    });
    for (auto& [key, value] : part.labels) {
      value = ToValidUtf8(value);
      value.resize(Utf8Prefix(value, ProfilePart::kMaxLabelValueBytes).size());
    }
    AddParts(profile, std::move(part), max_bytes, parts);
  };
  ForEachStoreSeries(window, ProfilePart::kMaxFrames, dialect, add);
  return parts;
}

Protocol WithProfileParts(Protocol protocol, StoreLabels labels, PartsFormat format) {
  protocol.encode = [common = std::move(labels), format](const Profile& window, size_t max_bytes) {
    return Pack(PartsOfWindow(window, common, max_bytes, format.dialect), max_bytes, format);
  };
  protocol.restore = [format](const queue::Request& request) {
    Parts parts;
    for (const queue::Part& saved : request.parts()) parts.push_back(RestorePart(saved));
    return std::make_unique<PartsPayload>(std::move(parts), format);
  };
  return protocol;
}

}  // namespace everflame
