#include "userspace/profile/window_assembler.h"

namespace everflame {

void WindowAssembler::Add(const ProfileBatch& batch) {
  std::shared_ptr<const Profile> window = batch.profile;
  if (!batch.ends_window || open_window_) {
    if (!open_window_) open_window_.emplace();
    open_window_->Add(*batch.profile).IgnoreError();  // A session's batches have the same types.
    if (!batch.ends_window) return;
    window = std::make_shared<const Profile>(std::move(*open_window_).Build());
    open_window_.reset();
  }
  for (Sink* sink : sinks_) sink->Consume(window);
}

}  // namespace everflame
