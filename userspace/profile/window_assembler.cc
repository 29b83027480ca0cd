#include "userspace/profile/window_assembler.h"

namespace everflame {

void WindowAssembler::Add(const Slice& slice) {
  std::shared_ptr<const Profile> window = slice.profile;
  if (!slice.ends_window || open_window_) {
    if (!open_window_) open_window_.emplace();
    open_window_->Add(*slice.profile).IgnoreError();  // A session's slices have the same types.
    if (!slice.ends_window) return;
    window = std::make_shared<const Profile>(std::move(*open_window_).Build());
    open_window_.reset();
  }
  for (Sink* sink : sinks_) sink->Consume(window);
}

}  // namespace everflame
