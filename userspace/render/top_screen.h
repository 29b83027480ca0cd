#pragma once

#include <memory>
#include <string>
#include <vector>

#include "userspace/analysis/top_table.h"

namespace everflame {

// Removes the whole keys from what a terminal sent. A key is one character, or a name: "up",
// "down", "left", "right", "page up", "page down", "home", "end", "enter", "tab", "backspace" or
// "escape". An escape byte at the end is that key only once `is_complete` says that no more comes.
std::vector<std::string> TakeKeys(std::string& input, bool is_complete);

// What `top` shows and how keys change it. It knows nothing of terminals.
class TopScreen {
 public:
  struct Line {
    enum class Style { kPlain, kBold, kInverse };
    std::string text;  // Printable, and exactly as wide as the screen.
    Style style = Style::kPlain;
  };

  // `source` names the target or the file. An empty `type` is the profile's default.
  TopScreen(std::string source, std::string type, TopQuery query);

  // While paused, it is kept for later.
  void SetProfile(std::shared_ptr<const Profile> profile);
  void SetStatus(std::string status) { status_ = std::move(status); }
  // False if the key asks to quit.
  bool Press(const std::string& key);

  std::vector<Line> Draw(size_t columns, size_t rows);

 private:
  struct Page {
    TopQuery query;
    // Follows its row as the order changes. Until the user moves, the first row is selected.
    std::string selected_key;
    size_t selected = 0;
    size_t first_shown = 0;
  };

  void Refresh();
  void Select(ptrdiff_t index);
  bool Move(const std::string& key);
  void Command(const std::string& key);
  void EditFilter(const std::string& key);
  void Open();
  void NextType();
  size_t TypeIndex() const;
  void DrawTable(size_t columns, std::vector<Line>& lines);
  std::string Footer() const;

  const std::string source_;
  std::string type_;
  std::string status_;
  std::vector<Page> pages_;  // The last is shown; the others are the way back.
  std::shared_ptr<const Profile> shown_;
  std::shared_ptr<const Profile> newest_;
  TopTable table_;
  size_t visible_rows_ = 1;
  bool paused_ = false;
  bool editing_filter_ = false;
  bool showing_help_ = false;
};

}  // namespace everflame
