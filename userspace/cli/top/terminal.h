#pragma once

#include <optional>
#include <string>
#include <vector>

#include "userspace/base/descriptor.h"
#include "userspace/render/top_screen.h"

namespace everflame {

// The whole screen of the terminal on standard output, and its keys. It is given back as it was
// when this object ends, on Ctrl-Z, and when a signal kills the process. There can be only one.
class Terminal {
 public:
  // Whether standard output is a terminal that can be drawn on, and that has keys.
  static bool IsPresent();

  // It leaves the screen alone until the first Draw(). Create it before any thread.
  Terminal();
  ~Terminal();

  void Draw(TopScreen& screen);
  // The keys that are pressed within the time. It returns early, also when the screen has to be
  // drawn again, and gives nothing if the terminal is gone.
  std::optional<std::vector<std::string>> WaitForKeys(int timeout_ms);

 private:
  void HandleSignal();

  Descriptor keyboard_;
  Descriptor signals_;
  std::string input_;  // The beginning of a key.
  std::string drawn_;
};

}  // namespace everflame
